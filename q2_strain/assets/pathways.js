// Ranked pathway effects, and one pathway against its species' abundance.
"use strict";

(() => {
  const { format, shorten } = Strain;
  const title = (row) => (row.name ? `${row.pathway}: ${row.name}` : row.pathway);
  const effect = (row) => `${row.estimate.toFixed(2)} (${row.lower.toFixed(2)} to ${row.upper.toFixed(2)})`;
  const byEstimate = (rows) => [...rows].sort((a, b) => a.estimate - b.estimate);
  const kindOf = (row) => (row.hit ? "hit" : row.status === "one-group" ? "one group only" : "no hit");

  // `rows` run from the bottom up, and each point's customdata is its row's place.
  function intervals(rows, label, { threshold, compared }) {
    const { hit, none, ink } = Strain.colours;
    const looks = { hit: [hit, "circle"], "no hit": [none, "circle"], "one group only": [none, "circle-open"] };
    const data = Object.entries(looks).map(([name, [color, symbol]]) => {
      const places = [...rows.keys()].filter((place) => kindOf(rows[place]) === name);
      const each = (value) => places.map((place) => value(rows[place]));
      return {
        type: "scatter", mode: "markers", name, x: each((row) => row.estimate), y: places,
        customdata: places, marker: { color, symbol, size: 7 },
        error_x: {
          array: each((row) => row.upper - row.estimate), arrayminus: each((row) => row.estimate - row.lower),
          symmetric: false, color, width: 0, thickness: 1.6,
        },
        text: each((row) => `${title(row)}\n${row.species}\n${effect(row)}`),
        hovertemplate: "%{text}<extra></extra>",
      };
    });
    const shapes = [[0, "solid"], [-threshold, "4px,3px"], [threshold, "4px,3px"]].map(([x, dash]) => ({
      type: "line", x0: x, x1: x, yref: "y domain", y0: 0, y1: 1, layer: "below",
      line: { color: ink, width: 0.7, dash },
    }));
    const reach = 1.08 * Math.max(threshold, ...rows.flatMap((row) => [-row.lower, row.upper]));
    const [control, cases] = compared.map((level) => shorten(level, 18));
    const layout = {
      height: 120 + 17 * Math.max(rows.length, 6), shapes, showlegend: true, margin: { t: 30 },
      legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
      xaxis: { title: { text: `Effect, log₁₀ (${cases} / ${control})` }, range: [-reach, reach] },
      yaxis: {
        tickvals: [...rows.keys()], ticktext: rows.map(label), tickfont: { size: 11 },
        range: [-0.7, rows.length - 0.3],
      },
    };
    return { data, layout };
  }

  // One trace, with a gap after each subject's samples.
  function joined(seen, { subjects, codes, logSpecies }, values) {
    const order = [...seen].sort((a, b) => subjects[a] - subjects[b] || codes[a] - codes[b]);
    const path = order.flatMap((sample, at) => (subjects[sample] === subjects[order[at + 1]] ? [sample] : [sample, null]));
    return {
      type: "scatter", mode: "lines", name: "one subject", hoverinfo: "skip", line: { color: Strain.colours.none, width: 0.6 },
      x: path.map((sample) => logSpecies[sample] ?? null), y: path.map((sample) => values[sample] ?? null),
    };
  }

  function scatter(species, row) {
    const { codes, subjects, isPlain, logSpecies, samples, slope, shift, levels } = species;
    const values = species.logPathways[row.position];
    const seen = [...values.keys()].filter((sample) => Number.isFinite(values[sample]));
    const line = (members, offset, style) => {
      const xs = members.map((sample) => logSpecies[sample]);
      const x = xs.length ? [Math.min(...xs), Math.max(...xs)] : [];
      const y = x.map((at) => row.control_intercept + offset + slope * at);
      return { type: "scatter", mode: "lines", x, y, hoverinfo: "skip", showlegend: false, ...style };
    };
    const { control, levels: palette } = Strain.colours;
    // Where the model's rows are not these points, each line runs through its own points' mean.
    const meanOffset = (members) => members.reduce(
      (sum, sample) => sum + values[sample] - row.control_intercept - slope * logSpecies[sample], 0,
    ) / members.length;
    const groups = levels.map((level, code) => {
      const members = seen.filter((sample) => codes[sample] === code);
      const color = levels.length > 2 ? palette[code % palette.length] : [control, Strain.colours.case][code];
      if (!isPlain) return { level, color, members, count: members.length, offset: meanOffset(members) };
      return { level, color, members, count: code ? row.n_cases : row.n_controls, offset: code * ((shift ?? 0) + row.estimate) };
    });
    const points = groups.map(({ level, color, count, members }) => ({
      type: "scatter", mode: "markers", name: `${shorten(level, 24)} (${format(count)})`,
      x: members.map((sample) => logSpecies[sample]), y: members.map((sample) => values[sample]),
      text: members.map((sample) => samples[sample]), marker: { color, size: 6, opacity: 0.65 },
      hovertemplate: "%{text}<br>%{x}, %{y}<extra></extra>",
    }));
    const lines = groups.map(({ members, offset, color }) => line(members, offset, { line: { color, width: 2.2 } }));
    if (isPlain && shift !== null) {
      const style = { color: Strain.colours.ink, width: 1.2, dash: "dot" };
      lines.push(line(groups[1].members, shift, { line: style, name: "cases, with no effect", showlegend: true }));
    }
    const layout = {
      height: 460, showlegend: true, margin: { t: 60 },
      title: { text: shorten(title(row), 70), font: { size: 13 }, x: 0.5, y: 0.98, yanchor: "top" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: { title: { text: "log₁₀ species abundance" } },
      yaxis: { title: { text: "log₁₀ pathway abundance" } },
    };
    return { data: [...(subjects ? [joined(seen, species, values)] : []), ...points, ...lines], layout };
  }

  Strain.widget("pathway-hits", (parent, data) => {
    const species = (row) => shorten(row.species.replace(/^.*\.s__|^s__/, "").replaceAll("_", " "), 34);
    const label = (row) => `${shorten(title(row), 55)} · ${species(row)}`;
    const caption = `${data.caption} Dashed lines mark the effect threshold.`;
    Strain.figure(parent, { name: "pathway-hits", caption }).draw(intervals(byEstimate(data.rows), label, data));
  });

  Strain.widget("pathway-species", (parent, data) => {
    const { columns } = data.table;
    const rows = columns[0].values.map((_, position) => ({
      position,
      ...Object.fromEntries(columns.map(({ name, values }) => [name, values[position]])),
    }));
    const ranked = byEstimate(rows.slice(0, data.mostRanked));
    const which = ranked.length < rows.length ? `The ${ranked.length} largest of ${format(rows.length)} effects` : "Effects";
    const pair = Strain.element(parent, "div", "row");
    Strain.figure(pair, {
      name: "pathway-effects",
      caption: `${which}, with ${data.interval}s. Click a point, or a row of the table, to see its pathway.`,
      onClick: (point) => show(ranked[point.customdata].position),
    }).draw(intervals(ranked, (row) => shorten(title(row), 42), data));
    const figure = Strain.figure(pair, { name: "pathway" });

    function show(position) {
      const row = rows[position];
      figure.caption.textContent = [
        `${title(row)}. Effect ${effect(row)}: ${kindOf(row)}.`,
        !data.isPlain ? "Each line runs through its group's mean, at the species' slope."
          : data.shift === null ? "It is the gap between the lines." : "It is the gap from the dotted line to the cases'.",
        data.mostSamples ? `At most ${data.mostSamples} samples of each group are shown.` : "",
      ].join(" ");
      figure.draw(scatter(data, row));
    }

    Strain.table(parent, data.table, { onSelect: show });
    show(0);
  });
})();
