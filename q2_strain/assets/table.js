// Tables that sort, filter, page and download.
"use strict";

(() => {
  const { element, format } = Strain;
  const isMissing = (value) => value === null || Number.isNaN(value);
  const isNumeric = (column) => typeof column.values.find((value) => !isMissing(value)) === "number";
  const collator = new Intl.Collator("en", { numeric: true });
  const COMPARISONS = {
    "<": (a, b) => a < b,
    "<=": (a, b) => a <= b,
    ">": (a, b) => a > b,
    ">=": (a, b) => a >= b,
    "=": (a, b) => a === b,
  };

  // As in the result files: a leading ' stops a spreadsheet from running text as a formula.
  function tsvCell(value) {
    if (isMissing(value)) return "";
    if (typeof value === "boolean") return value ? "True" : "False";
    if (typeof value === "number") return String(value).replace("Infinity", "inf");
    const text = /^'*[=+\-@\t\r]/.test(value) ? `'${value}` : value;
    return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  }

  function toTsv(columns, rows) {
    const line = (cell) => `${columns.map((column) => tsvCell(cell(column))).join("\t")}\n`;
    return line(({ name }) => name) + rows.map((row) => line(({ values }) => values[row])).join("");
  }

  // A word compares a column, as in q_value<0.05 or call=gene, or else is text to find.
  function rowTest(word, columns) {
    const [, name, sign, wanted] = word.match(/^([^<>=]+)([<>]=?|=)(.+)$/) ?? [];
    const column = columns.find((candidate) => candidate.name.toLowerCase() === name);
    const text = (value) => format(value).toLowerCase();
    if (!column) {
      const texts = columns.filter((candidate) => !isNumeric(candidate));
      return (row) => texts.some(({ values }) => text(values[row]).includes(word));
    }
    const [read, bound] = isNumeric(column) ? [Number, Number(wanted)] : [text, wanted];
    const { values } = column;
    return (row) => !isMissing(values[row]) && COMPARISONS[sign](read(values[row]), bound);
  }

  function rowOrder(column, direction) {
    const compare = isNumeric(column) ? (a, b) => (a > b) - (a < b) : collator.compare;
    return (first, second) => {
      const [a, b] = [column.values[first], column.values[second]];
      return isMissing(a) || isMissing(b) ? isMissing(a) - isMissing(b) : direction * compare(a, b);
    };
  }

  Strain.table = (parent, table, { onSelect } = {}) => {
    const view = { filter: "", sortBy: null, direction: 1, page: 0, rows: [], selected: null };
    const box = element(parent, "div", "table");
    const caption = element(box, "p", "caption");
    const controls = Strain.controls(box);
    Strain.search(controls, "Filter: text, or column<0.05", (filter) => arrange({ filter }));
    Strain.button(controls, "Download TSV", () => {
      const text = toTsv(table.columns, view.rows);
      Strain.download(`${table.name}.tsv`, text, "text/tab-separated-values");
    }).title = "Every column of the rows that pass the filter, at full precision";
    const count = element(controls, "span", "count");
    const previous = Strain.button(controls, "Previous", () => draw({ page: view.page - 1 }));
    const next = Strain.button(controls, "Next", () => draw({ page: view.page + 1 }));
    const grid = element(element(box, "div", "scroller"), "table");
    const named = (name) => table.columns.find((column) => column.name === name);
    const total = () => table.columns[0]?.values.length ?? 0;

    function arrange(change) {
      Object.assign(view, change);
      const words = view.filter.replace(/(?<=\w)\s*([<>]=?|=)\s*/g, "$1").match(/\S+/g) ?? [];
      const tests = words.map((word) => rowTest(word, table.columns));
      const rows = [...Array(total()).keys()].filter((row) => tests.every((test) => test(row)));
      if (view.sortBy) rows.sort(rowOrder(view.sortBy, view.direction));
      draw({ rows, page: 0 });
    }

    function drawHeader(columns) {
      const line = grid.createTHead().insertRow();
      for (const column of columns) {
        const cell = element(line, "th", isNumeric(column) ? "number" : "", column.name);
        const sorted = view.sortBy === column;
        if (sorted) cell.ariaSort = view.direction > 0 ? "ascending" : "descending";
        cell.title = table.hints?.[column.name] ?? "";
        cell.onclick = () => arrange({ sortBy: column, direction: sorted ? -view.direction : 1 });
      }
    }

    function drawRow(line, row, columns) {
      for (const { name, values } of columns) {
        const cell = element(line, "td", typeof values[row] === "number" ? "number" : "");
        if (Object.hasOwn(table.links ?? {}, name)) {
          Strain.link(cell, format(values[row]), named(table.linkBy).values[row], table.links[name]);
        } else {
          cell.textContent = format(values[row]);
        }
      }
      if (!onSelect) return;
      line.className = row === view.selected ? "selectable selected" : "selectable";
      line.onclick = (event) => {
        if (event.target.closest("a")) return;
        draw({ selected: row });
        onSelect(row);
      };
    }

    function draw(change) {
      Object.assign(view, change);
      const size = table.pageSize ?? 15;
      const first = view.page * size;
      const shown = view.rows.slice(first, first + size);
      const columns = table.show?.map(named) ?? table.columns;
      caption.textContent = table.caption ?? "";
      grid.replaceChildren();
      drawHeader(columns);
      const body = grid.createTBody();
      for (const row of shown) drawRow(body.insertRow(), row, columns);
      const range = `${format(first + 1)}–${format(first + shown.length)} of `;
      const filtered = view.rows.length < total() ? ` (${format(total())} unfiltered)` : "";
      count.textContent = (shown.length ? range + format(view.rows.length) : "No rows") + filtered;
      previous.hidden = next.hidden = view.rows.length <= size;
      previous.disabled = view.page === 0;
      next.disabled = first + size >= view.rows.length;
    }

    arrange({});
    return {
      update(replacement) {
        table = replacement;
        arrange({ sortBy: null, selected: null });
      },
    };
  };

  Strain.widget("table", Strain.table);
})();
