// One species' carriage heatmap, with outcome and covariate bars above and the effects beside it.
"use strict";

Strain.widget("carriage", (parent, data) => {
  const { format, shorten, colours } = Strain;
  const { bars, samples, subjects, unit } = data;
  const [ROW, BAR, GAP, KEY] = [19, 15, 12, 19]; // Heights in pixels.
  const MOST_RULED = 240; // Samples, past which lines between subjects would hide them.
  const share = (letter) => "0abcdefghi1".indexOf(letter) / 10;
  const genes = data.genes.gene.map((_, at) => {
    const gene = Object.fromEntries(Object.entries(data.genes).map(([name, all]) => [name, all[at]]));
    return { ...gene, shares: [...gene.carriage].map(share) };
  });
  const tests = ["q_value", "q_lineage"].filter((name) => name in data.genes);
  const view = { ...data.selection, byBlock: true, sortBy: 0, covariates: true, paired: Boolean(subjects) };

  function chosenRows() {
    const significant = (gene) => !tests.length || tests.some((test) => gene[test] <= view.max_q);
    const rows = genes.filter((gene) => significant(gene) && Math.abs(gene.estimate) >= view.min_effect);
    const startsBlock = (gene, at) => gene.lead !== rows[at - 1]?.lead;
    return (view.byBlock ? rows.filter(startsBlock) : rows).slice(0, Math.max(0, view.max_genes));
  }

  function subjectMeans(values) {
    const [totals, counts] = [[], []];
    subjects.forEach((subject, at) => {
      totals[subject] = (totals[subject] ?? 0) + values[at];
      counts[subject] = (counts[subject] ?? 0) + 1;
    });
    return subjects.map((subject) => totals[subject] / counts[subject]);
  }

  // Samples that tie on the chosen bar go by their carriage of the top row, then the next, ...
  function sampleOrder(rows) {
    const bar = bars[view.sortBy];
    const keys = rows.map(({ shares }) => shares.map((value) => -value));
    if (bar) keys.unshift(bar.values);
    if (view.paired) keys.unshift(subjectMeans(keys[bar ? 1 : 0] ?? subjects), subjects);
    return [...samples.keys()].sort((a, b) => {
      const key = keys.find((values) => values[a] !== values[b]);
      return key ? key[a] - key[b] : 0;
    });
  }

  function label(gene) {
    const others = view.byBlock && gene.n_genes > 1 ? ` +${format(gene.n_genes - 1)}` : "";
    return `${shorten(gene.gene, 28)}${gene.label ? `: ${shorten(gene.label, 32)}` : ""}${others}`;
  }

  function describe(gene) {
    const carried = (level, code) => {
      const own = gene.shares.filter((_, sample) => bars[0].values[sample] === code);
      return `${level}: carried by ${own.filter((value) => value >= 0.5).length} of ${own.length}`;
    };
    const effect = `${format(gene.estimate)} (${format(gene.lower)} to ${format(gene.upper)})`;
    const lines = [gene.gene, gene.label, effect, ...(bars[0].levels ?? []).map(carried)];
    return lines.filter(Boolean).join("\n");
  }

  function heatmap(rows, order) {
    const ids = order.map((sample) => samples[sample]);
    return {
      type: "heatmap", showscale: false, zmin: 0, zmax: 1,
      z: rows.map(({ shares }) => order.map((sample) => shares[sample])),
      text: rows.map(() => ids),
      colorscale: [[0, colours.absent], [1, colours.present]],
      hovertemplate: "%{text}<br>%{y}: %{z}<extra></extra>",
    };
  }

  function intervals(rows) {
    return Object.entries(data.calls).flatMap(([call, color]) => {
      const own = rows.filter((gene) => gene.kind === call);
      if (!own.length) return [];
      return [Strain.legendKey("call", call, color, "circle"), {
        type: "scatter", mode: "markers", xaxis: "x2", showlegend: false, marker: { color, size: 8 },
        x: own.map((gene) => gene.estimate),
        y: own.map((gene) => rows.indexOf(gene)),
        error_x: {
          array: own.map((gene) => gene.upper - gene.estimate),
          arrayminus: own.map((gene) => gene.estimate - gene.lower),
          color, width: 0, thickness: 1.8,
        },
        text: own.map(describe),
        hovertemplate: "%{text}<extra></extra>",
      }];
    });
  }

  function rules(rows, order) {
    const line = (place, color, width, dash) => ({ type: "line", ...place, line: { color, width, dash } });
    const upright = (xref, x) => ({ xref, x0: x, x1: x, yref: "y domain", y0: 0, y1: 1 });
    const shapes = [line(upright("x2", 0), colours.ink, 1, "4px,3px")];
    rows.forEach((gene, at) => {
      const joined = gene.lead === rows[at - 1]?.lead;
      const place = { xref: "x domain", x0: 0, x1: 1, y0: at - 0.5, y1: at - 0.5 };
      if (at) shapes.push(line(place, "white", joined ? 0.4 : 2.5));
    });
    const bar = bars[view.sortBy];
    order.forEach((sample, at) => {
      if (view.paired) {
        const starts = at && subjects[sample] !== subjects[order[at - 1]];
        if (starts && order.length <= MOST_RULED) shapes.push(line(upright("x", at - 0.5), "white", 1));
      } else if (at && bar?.levels && bar.values[sample] !== bar.values[order[at - 1]]) {
        shapes.push(line(upright("x", at - 0.5), bar.outcome ? colours.case : colours.ink, 1.5));
      }
    });
    return shapes;
  }

  function draw(change = {}) {
    Object.assign(view, change);
    const rows = chosenRows();
    const order = sampleOrder(rows);
    const shown = view.covariates ? bars : bars.slice(0, 1);
    const headers = {
      q_value: { markup: "<i>q</i>" },
      q_lineage: { markup: "<i>q</i><sub>lineage</sub>" },
      block_size: "block",
    };
    const columns = Object.keys(headers).filter((name) => name in data.genes);
    const numbers = columns.map((name, at) => ({
      type: "scatter", mode: "text", xaxis: "x3", showlegend: false, hoverinfo: "skip",
      x: rows.map(() => at), y: [...rows.keys()], text: rows.map((gene) => format(gene[name])),
      textfont: { size: 11 }, cliponaxis: false,
    }));
    const rowsHeight = ROW * Math.max(rows.length, 2);
    const panel = rowsHeight + GAP + BAR * shown.length;
    const keys = Math.max(3, ...shown.map(({ levels }) => (levels?.length <= 12 ? levels.length : 0)));
    const margin = { t: 10, r: 10, b: 75 + KEY * (keys + 1) };
    const numbersStart = 1 - 0.065 * columns.length;
    const layout = {
      height: panel + margin.t + margin.b,
      margin,
      legend: { orientation: "h", x: 0, yref: "container", y: 0, yanchor: "bottom", traceorder: "grouped" },
      xaxis: {
        domain: [0, numbersStart - 0.22], range: [-0.5, order.length - 0.5],
        showline: false, ticks: "", showticklabels: false,
        title: { text: `${format(order.length)} ${unit}` },
      },
      xaxis2: { domain: [numbersStart - 0.195, numbersStart - 0.015], anchor: "y", title: { text: data.effectTitle } },
      xaxis3: { domain: [Math.min(numbersStart, 0.99), 1], range: [-0.5, columns.length - 0.5], visible: false },
      yaxis: {
        domain: [0, rowsHeight / panel], range: [Math.max(rows.length, 2) - 0.5, -0.5], fixedrange: true,
        tickvals: [...rows.keys()], ticktext: rows.map(label), tickfont: { size: 11 },
        showline: false, ticks: "", ticklabelstandoff: 4,
      },
      annotations: columns.map((name, at) => ({
        text: headers[name], xref: "x3", x: at, yref: "y domain", y: 1, yshift: 12, yanchor: "middle", showarrow: false,
      })),
      shapes: rules(rows, order),
    };
    const carriage = ["present", "absent"].map((state) => Strain.legendKey("carriage", state, colours[state]));
    figure.draw({
      data: [heatmap(rows, order), ...carriage, ...intervals(rows), ...numbers],
      layout,
      bars: { columns: shown, domain: [(rowsHeight + GAP) / panel, 1], order, samples },
    });
    figure.caption.textContent = [
      rows.length ? `Carriage of the top genes, and their effects with ${data.interval} intervals.` : "No gene passes these limits.",
      tests.length > 1 ? "The effects are those of the plain test." : "",
      rows.some(({ method }) => method === "firth") ? "A rare gene's q is from Firth's likelihood-ratio test, and is more exact than its interval." : "",
      view.byBlock && rows.some(({ n_genes }) => n_genes > 1) ? "“+2” marks a row that also stands for two genes with nearly the same carriage." : "",
      columns.includes("block_size") ? "“block” counts all genes that go with this one (r² > 0.7): tens suggest a mobile element, hundreds a clade." : "",
      rows.length < view.max_genes && genes.length < data.tested ? `This figure draws from the top ${format(genes.length)} of ${format(data.tested)} genes.` : "",
      view.paired ? "Each subject's samples stand side by side." : "",
      unit === "subjects" ? "A paler cell is a subject that carries the gene in only some samples." : "",
    ].filter(Boolean).join(" ");
  }

  const controls = Strain.controls(parent);
  const figure = Strain.figure(parent, { name: "carriage" });
  Strain.number(controls, "Rows", view.max_genes, (max_genes) => draw({ max_genes }));
  if (tests.length) Strain.number(controls, "q at most", view.max_q, (max_q) => draw({ max_q }));
  Strain.number(controls, "Effect at least", view.min_effect, (min_effect) => draw({ min_effect }));
  const orders = [...bars.map(({ name }) => shorten(name, 30)), "carriage alone"];
  Strain.select(controls, `Order ${unit} by`, orders, (sortBy) => draw({ sortBy }));
  if (subjects) Strain.checkbox(controls, "Subjects side by side", true, (paired) => draw({ paired }));
  Strain.checkbox(controls, "One row a block", true, (byBlock) => draw({ byBlock }));
  if (bars.length > 1) Strain.checkbox(controls, "Covariates", true, (covariates) => draw({ covariates }));
  draw();
});
