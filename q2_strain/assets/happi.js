// A table of genes; for the one picked, its detections against quality, with the fitted curves.
"use strict";

(() => {
  const { format } = Strain;
  const expit = (logit) => 1 / (1 + Math.exp(-logit));
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const mean = (values) => sum(values) / values.length;
  const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];
  // The same for every gene, so that a genome keeps its place.
  const jitter = (genome) => (genome * 0.618034) % 1;

  // The constant, and each quality column's share of the logit of detection at its points.
  function logitParts({ quality, weights: { ends, of, values } }, pattern) {
    const weight = new Map();
    for (let at = ends[pattern]; at < ends[pattern + 1]; at++) weight.set(of[at], values[at]);
    let next = 1;
    const parts = quality.map(({ points, splines, steps }) => {
      const used = (splines ?? steps).map((shape) => [shape, weight.get(next++)]).filter(([, w]) => w);
      return points.map((_, at) => sum(used.map(([shape, w]) => w * (splines ? shape[at] : at >= shape))));
    });
    return { constant: weight.get(0) ?? 0, parts };
  }

  function fitOf(species, pattern) {
    const { constant, parts } = logitParts(species, pattern);
    const [bits, beta] = [species.seen[pattern], species.coefficients[pattern]];
    const genomes = species.genomes.map((id, i) => {
      const seen = (parseInt(bits[i >> 2], 16) >> (3 - (i & 3))) & 1;
      const presence = expit(sum(species.design[i].map((x, term) => x * beta[term])));
      const detection = expit(constant + sum(parts.map((part, c) => part[species.quality[c].at[i]])));
      const epsilon = species.epsilon[i];
      const withGene = presence * (seen ? detection : 1 - detection);
      const posterior = withGene / (withGene + (1 - presence) * (seen ? epsilon : 1 - epsilon));
      return { id, i, seen, presence, epsilon, posterior, group: species.groups[i] };
    });
    return { constant, parts, genomes, isFitted: beta.every(Number.isFinite) };
  }

  // Detection along one quality column, with the others at their medians.
  function detectionCurve({ quality }, { constant, parts }, column) {
    const typical = parts.map((part, c) => (c === column ? 0 : median(quality[c].at.map((at) => part[at]))));
    return parts[column].map((logit) => expit(constant + sum(typical) + logit));
  }

  function figuresOf(species, fit, column, variable) {
    const { name, points, at, steps } = species.quality[column];
    const { main, case: second, levels, ink } = Strain.colours;
    const palette = [main, second, ...levels];
    const detection = detectionCurve(species, fit, column);
    const curve = (y, line) => ({
      type: "scatter", mode: "lines", x: points, y, hoverinfo: "skip", line: { ...line, shape: steps ? "hv" : "linear" },
    });
    const [detections, posteriors] = [[], []];
    [...new Set(species.groups)].sort().forEach((group, position) => {
      const own = fit.genomes.filter((genome) => genome.group === group);
      const color = palette[position % palette.length];
      const dots = {
        type: "scatter", mode: "markers", showlegend: false, legendgroup: group, x: own.map(({ i }) => points[at[i]]),
        text: own.map(({ id, seen, posterior }) =>
          `${id}\n${seen ? "seen" : "not seen"}${fit.isFitted ? `; present with probability ${format(posterior)}` : ""}`),
        marker: { color, size: 7, opacity: 0.8, symbol: own.map(({ seen }) => (seen ? "circle" : "circle-open")) },
        hovertemplate: "%{text}<extra></extra>",
      };
      detections.push({ ...dots, y: own.map(({ i, seen }) => (seen ? 1.04 : -0.12) + 0.08 * jitter(i)) });
      // A key of its own, as the dots' would take the first genome's symbol.
      const key = { ...Strain.legendKey("", group, color, "circle"), legendgroup: group };
      detections.push(key);
      if (!fit.isFitted) return;
      posteriors.push({ ...dots, y: own.map(({ posterior }) => posterior) }, key);
      const presence = mean(own.map((genome) => genome.presence));
      const falsely = mean(own.map((genome) => (1 - genome.presence) * genome.epsilon));
      const seen = detection.map((chance) => presence * chance + falsely);
      detections.push({ ...curve(seen, { color, width: 2.2 }), legendgroup: group, showlegend: false });
    });
    if (fit.isFitted) detections.push({ ...curve(detection, { color: ink, width: 1.2, dash: "4px,3px" }), name: "if present" });
    const layout = (title, range) => ({
      xaxis: { title: { text: name } },
      yaxis: { title: { text: title }, range, tickvals: [0, 0.25, 0.5, 0.75, 1] },
      legend: { title: { text: Strain.shorten(variable, 26) }, orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    });
    return [
      { data: detections, layout: layout("Probability of being seen", [-0.16, 1.16]) },
      { data: posteriors, layout: layout("Probability of being present", [-0.05, 1.05]) },
    ];
  }

  Strain.widget("happi", (parent, data) => {
    const view = { row: 0, column: 0 };
    const cell = (name) => data.table.columns.find((column) => column.name === name)?.values[view.row];
    Strain.table(parent, data.table, { onSelect: (row) => show({ row }) });
    const title = Strain.element(parent, "h3");
    const summary = Strain.element(parent, "p", "caption");
    const measures = data.species[0].quality.map(({ name }) => name);
    if (measures.length > 1) {
      Strain.select(Strain.controls(parent), "Quality", measures, (column) => show({ column }));
    }
    const row = Strain.element(parent, "div", "row");
    const figures = [
      ["detections", "Genomes in which the gene was seen (top) and was not (bottom). Solid curves are each " +
        "group's fitted chance of seeing it; the dashed one is that chance where the gene is present."],
      ["posterior", "Each genome's probability of having the gene. Open circles are genomes in which it was not seen."],
    ].map(([name, caption]) => Strain.figure(Strain.element(row, "div"), { name, caption }));

    function show(change) {
      Object.assign(view, change);
      const species = data.species[data.speciesAt[view.row]];
      const fit = fitOf(species, data.patternAt[view.row]);
      const label = data.labels[view.row] || cell("name");
      title.textContent = [cell("gene"), label, cell("species")].filter(Boolean).join(" · ");
      summary.textContent = fit.isFitted
        ? `happi p = ${format(cell("p_value"))}; Rao's test p = ${format(cell("p_rao"))}.`
        : `Not tested: ${cell("status")}.`;
      figuresOf(species, fit, view.column, data.variable).forEach((figure, at) => figures[at].draw(figure));
    }
    show({});
  });
})();
