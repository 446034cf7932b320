// A species' tree over its tips' bars and effects. A click on a clade gives its contrast and members.
"use strict";

(() => {
  const { format } = Strain;
  // More tips than this would share pixels, so an even sample of them is drawn.
  const MOST_TIPS = 1200;
  const MOST_DOTS = 500;
  const range = (start, stop, step = 1) =>
    Array.from({ length: Math.ceil((stop - start) / step) }, (_, at) => start + at * step);

  // Nodes are in preorder, so parents come first and a clade's nodes are consecutive.
  function placeNodes({ parent, length, first_tip, n_tips }) {
    const depth = [...length];
    for (let node = 1; node < parent.length; node++) depth[node] += depth[parent[node]];
    const [place, low, high] = [[], [], []];
    for (let node = parent.length - 1; node >= 0; node--) {
      place[node] = n_tips[node] === 1 ? first_tip[node] : (low[node] + high[node]) / 2;
      if (node === 0) break;
      low[parent[node]] = place[node];
      high[parent[node]] ??= place[node];
    }
    return { depth, place };
  }

  function lines(points, yaxis, color, width) {
    return {
      type: "scatter", mode: "lines", yaxis, showlegend: false, hoverinfo: "skip",
      x: points.map((point) => point?.[0]), y: points.map((point) => point?.[1]), line: { color, width },
    };
  }

  // What is drawn when the clade `focus` fills the figure.
  function viewOf({ parent, first_tip, n_tips }, focus) {
    const [start, stop] = [first_tip[focus], first_tip[focus] + n_tips[focus]];
    const step = Math.ceil(n_tips[focus] / MOST_TIPS);
    const x = (tip) => (tip - start) / step;
    const inside = range(focus, parent.length).filter((node) => first_tip[node] < stop);
    const holdsDrawnTip = (node) => Math.ceil(x(first_tip[node])) < x(first_tip[node] + n_tips[node]);
    return { focus, step, x, tips: range(start, stop, step), nodes: inside.filter(holdsDrawnTip) };
  }

  function clickable({ n_tips, contrast_mean }, view) {
    const clades = view.nodes.filter((node) => Number.isFinite(contrast_mean[node]));
    const large = clades.filter((node) => n_tips[node] > view.tips.length * view.step / 150);
    return large.filter((_, at) => at % Math.ceil(large.length / MOST_DOTS) === 0);
  }

  function treeTraces(nodes, { depth, place }, view, dots) {
    const { ink, diverging } = Strain.colours;
    const at = (node, level = node) => [view.x(place[node]), depth[level]];
    const elbows = view.nodes.slice(1).flatMap((node) =>
      [at(nodes.parent[node]), at(node, nodes.parent[node]), at(node), null]);
    const contrasts = dots.map((node) => nodes.contrast_mean[node]);
    const reach = Math.max(...dots.map((node) => Math.abs(nodes.contrast_mean[node]) + nodes.contrast_sd[node]));
    return [
      lines(elbows, "y2", ink, view.tips.length > 400 ? 0.5 : 0.9),
      {
        type: "scatter", mode: "markers", yaxis: "y2", showlegend: false,
        x: dots.map((node) => view.x(place[node])), y: dots.map((node) => depth[node]),
        text: dots.map((node, index) => `${format(nodes.n_tips[node])} tips\ncontrast ${format(contrasts[index])}`),
        hovertemplate: "%{text}<extra></extra>",
        marker: {
          size: 6, color: contrasts, colorscale: diverging, cmin: -reach, cmax: reach,
          line: { color: ink, width: 0.4 },
        },
      },
    ];
  }

  function effectTraces(tips, view) {
    const { main, ink } = Strain.colours;
    const width = Math.max(0.8, Math.min(7, 650 / view.tips.length));
    const spans = (low, high) => view.tips.flatMap((tip, x) => [[x, low[tip]], [x, high[tip]], null]);
    return [
      lines(spans(tips.effect_lower, tips.effect_upper), "y", "#b4c8d8", Math.max(0.8, width / 2)),
      lines(spans(tips.effect_q25, tips.effect_q75), "y", "#5b8db3", width),
      {
        type: "scatter", mode: "markers", showlegend: false,
        x: range(0, view.tips.length), y: view.tips.map((tip) => tips.effect_mean[tip]),
        text: view.tips.map((tip) => tips.sample_id[tip]),
        marker: { color: ink, size: Math.max(2, width), line: { color: main, width: 0 } },
        hovertemplate: "%{text}<br>%{y:.3~g}<extra></extra>",
      },
    ];
  }

  function layoutOf(data, view, shaded) {
    const barsHeight = 18 * data.bars.length;
    const height = 620 + barsHeight;
    const plotted = height - 50;
    const [barsStart, barsStop] = [240 / plotted, (240 + barsHeight) / plotted];
    const shapes = shaded.map(([start, stop]) => ({
      type: "rect", yref: "paper", y0: 0, y1: 1, x0: view.x(start) - 0.5, x1: view.x(stop) - 0.5,
      fillcolor: "rgba(230,159,0,0.18)", line: { width: 0 }, layer: "below",
    }));
    const layout = {
      height, shapes, margin: { t: 20, b: 30, l: 90 },
      uirevision: `clade ${view.focus}`,
      xaxis: { visible: false, range: [-1, view.tips.length] },
      yaxis: {
        domain: [0, barsStart - 0.015], fixedrange: true, zeroline: true, zerolinecolor: Strain.colours.ink,
        title: { text: `lineage effect (${Strain.shorten(data.unit, 20)})` },
      },
      yaxis2: {
        domain: [barsStop + 0.005, 1], autorange: "reversed", fixedrange: true, anchor: "x",
        showticklabels: !data.isClustering, ticks: data.isClustering ? "" : "outside",
        title: { text: data.isClustering ? "clustering by correlation" : "distance from the root" },
      },
    };
    const bars = { columns: data.bars, domain: [barsStart, barsStop], order: view.tips, samples: data.tips.sample_id };
    return { layout, bars };
  }

  function membersTable(tips, members) {
    const names = ["sample_id", "outcome", "effect_mean", "effect_sd", "effect_lower", "effect_upper"];
    const columns = names.map((name) => ({ name, values: members.map((tip) => tips[name][tip]) }));
    return { name: "members", columns, pageSize: 10 };
  }

  function contrastSentence(label, size, value) {
    return `${label}, ${format(size)} tips: the mean effect inside less that outside is ` +
      `${format(value("mean"))} (95% interval ${format(value("lower"))} to ${format(value("upper"))}), ` +
      `with probability ${value("p_positive").toFixed(3)} of being positive.`;
  }

  Strain.widget("lineages", (parent, data) => {
    const { nodes, tips } = data;
    const everyTip = range(0, tips.sample_id.length);
    const placed = placeNodes(nodes);
    const state = { focus: 0, node: null, dots: [] };
    const figure = Strain.figure(parent, {
      name: "lineage-tree",
      onClick: ({ curveNumber, pointNumber }) => curveNumber === 1 && chooseNode(state.dots[pointNumber]),
    });
    const controls = Strain.controls(parent);
    const zoom = Strain.button(controls, "Zoom to the clade", () => draw({ focus: state.node }));
    const whole = Strain.button(controls, "Whole tree", () => draw({ focus: 0 }));
    const chosen = Strain.element(parent, "p", "chosen-clade");
    Strain.element(parent, "h2", "", "Clades");
    Strain.table(parent, data.clades, { onSelect: chooseRow });
    const membersTitle = Strain.element(parent, "h2", "", "All tips");
    const members = Strain.table(parent, membersTable(tips, everyTip));
    const span = (node) => [nodes.first_tip[node], nodes.first_tip[node] + nodes.n_tips[node]];

    function choose(label, inside, value, node) {
      chosen.textContent = contrastSentence(label, inside.length, value);
      membersTitle.textContent = "The chosen clade's members";
      members.update(membersTable(tips, inside));
      const [start, stop] = span(state.focus);
      draw({ node, focus: inside[0] >= start && inside.at(-1) < stop ? state.focus : 0 });
    }

    function chooseNode(node, label = "This clade") {
      choose(label, range(...span(node)), (name) => nodes[`contrast_${name}`][node], node);
    }

    function chooseRow(row) {
      const value = (name) => data.clades.columns.find((column) => column.name === name).values[row];
      if (value("node") >= 0) return chooseNode(value("node"), value("clade"));
      choose(value("clade"), everyTip.filter((tip) => tips.given_clade[tip] === value("clade")), value, null);
    }

    function draw(change) {
      Object.assign(state, change);
      const view = viewOf(nodes, state.focus);
      state.dots = clickable(nodes, view);
      zoom.disabled = state.node === null || state.node === state.focus;
      whole.disabled = state.focus === 0;
      const sampled = view.step > 1 ? ` One tip in ${view.step} is drawn; zoom to a clade for all.` : "";
      figure.caption.textContent = "Each tip's effect, with 50% and 95% intervals. A dot is a clade, " +
        `red where its effect is above the others' and blue where below.${sampled}`;
      figure.draw({
        data: [...treeTraces(nodes, placed, view, state.dots), ...effectTraces(tips, view)],
        ...layoutOf(data, view, zoom.disabled ? [] : [span(state.node)]),
      });
    }

    draw({});
  });
})();
