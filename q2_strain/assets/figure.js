// Plotly figures with the shared look, colour bars, and users' text kept as text.
"use strict";

(() => {
  const { element, format } = Strain;
  const TEMPLATES = new Set(["hovertemplate", "texttemplate"]);
  const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": "<br>" };
  const LEGEND_LEVELS = 12;
  const FIRST_BAR_AXIS = 50; // Clear of the axes that a figure numbers itself.
  const CONFIG = {
    displaylogo: false,
    typesetMath: false,
    // Named one by one, so that plotly's button that uploads a chart is never among them.
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
  };

  // Plotly reads tags in any string, so all are escaped unless marked as ours.
  function asText(value) {
    if (typeof value === "string") return value.replace(/[&<>\n]/g, (found) => ESCAPES[found]);
    if (Array.isArray(value)) return value.map(asText);
    if (value?.constructor !== Object) return value;
    if ("markup" in value) return value.markup;
    return Object.fromEntries(
      Object.entries(value).map(([key, inner]) => [key, TEMPLATES.has(key) ? inner : asText(inner)]),
    );
  }

  function look() {
    const { ink, levels } = Strain.colours;
    const axis = {
      automargin: true, showgrid: false, zeroline: false, showline: true, linecolor: ink,
      ticks: "outside", ticklen: 4, tickcolor: ink, title: { standoff: 8, font: { size: 13 } },
      exponentformat: "power", minexponent: 6, separatethousands: true,
    };
    return {
      layout: {
        font: { family: "Helvetica, Arial, sans-serif", size: 12, color: ink },
        margin: { l: 60, r: 20, t: 28, b: 50 },
        colorway: levels,
        hovermode: "closest",
        hoverlabel: { align: "left", bgcolor: "white", font: { color: ink }, namelength: -1 },
        legend: { itemsizing: "constant", tracegroupgap: 8, grouptitlefont: { size: 12, weight: 700 } },
        autotypenumbers: "strict",
        xaxis: axis,
        yaxis: axis,
      },
    };
  }

  function blend(from, to) {
    const channel = (hex, at) => parseInt(hex.slice(at, at + 2), 16);
    return `rgb(${[1, 3, 5].map((at) => (channel(from, at) + channel(to, at)) >> 1)})`;
  }

  // `used` counts the colours that earlier bars took, so that no two bars look alike.
  function levelScale(column, values, used) {
    const { control, levels: palette } = Strain.colours;
    const count = column.levels.length;
    const binary = column.outcome && count === 2;
    const colours = binary
      ? [control, Strain.colours.case]
      : column.levels.map(() => palette[used.levels++ % palette.length]);
    const drawn = new Set(values);
    const keys = column.levels.map((level, at) => [level, colours[at]]).filter((_, at) => drawn.has(at));
    return {
      range: [-0.5, count - 0.5],
      colorscale: colours.flatMap((colour, at) => [[at / count, colour], [(at + 1) / count, colour]]),
      label: (value) => column.levels[value] ?? "missing",
      keys: keys.length > LEGEND_LEVELS ? [[`${keys.length} levels`, Strain.colours.missing]] : keys,
    };
  }

  function rampScale(column, values, used) {
    const { outcome_ramp, ramps } = Strain.colours;
    const [light, dark] = column.outcome ? outcome_ramp : ramps[used.ramps++ % ramps.length];
    const known = values.filter(Number.isFinite);
    const low = known.reduce((a, b) => Math.min(a, b), Infinity);
    const high = known.reduce((a, b) => Math.max(a, b), -Infinity);
    const stops = [[low, light], [(low + high) / 2, blend(light, dark)], [high, dark]];
    return {
      range: [low, high > low ? high : low + 1],
      colorscale: [[0, light], [1, dark]],
      label: (value) => format(value) || "missing",
      keys: stops.slice(0, high > low ? 3 : 1).map(([value, colour]) => [format(value), colour]),
    };
  }

  function withBars({ data, layout = {}, bars }) {
    if (!bars?.columns.length) return { data, layout };
    const { columns, along = "x", domain: [start, end], samples } = bars;
    const order = bars.order ?? [...columns[0].values.keys()];
    const across = along[0] === "x" ? "y" : "x";
    const thickness = (end - start) / columns.length;
    const used = { levels: 0, ramps: 0 };
    const traces = [];
    const axes = {};
    columns.forEach((column, at) => {
      const values = order.map((sample) => column.values[sample]);
      const scale = (column.levels ? levelScale : rampScale)(column, values, used);
      const shaped = (cells) => (across === "y" ? [cells] : cells.map((cell) => [cell]));
      const hover = (value, place) =>
        `${samples ? `${samples[order[place]]}\n` : ""}${column.name}: ${scale.label(value)}`;
      const on = { [`${along[0]}axis`]: along, [`${across}axis`]: across + (FIRST_BAR_AXIS + at) };
      const from = across === "y" ? end - (at + 1) * thickness : start + at * thickness;
      axes[`${across}axis${FIRST_BAR_AXIS + at}`] = {
        domain: [Math.max(0, from + 0.08 * thickness), Math.min(1, from + 0.92 * thickness)],
        anchor: along, range: [-0.5, 0.5], fixedrange: true, showline: false, ticks: "",
        ticklabelstandoff: 4,
        tickvals: [0], ticktext: [Strain.shorten(column.name, 30)], tickangle: across === "y" ? 0 : -90,
      };
      traces.push({
        type: "heatmap", ...on, z: shaped(values), text: shaped(values.map(hover)),
        zmin: scale.range[0], zmax: scale.range[1], colorscale: scale.colorscale,
        showscale: false, hovertemplate: "%{text}<extra></extra>",
      });
      traces.push(...scale.keys.map(([label, colour]) => ({
        ...Strain.legendKey(column.name, label, colour), ...on, legendgroup: `bar ${at}`,
      })));
    });
    const legend = { itemclick: false, itemdoubleclick: false, ...layout.legend };
    return { data: [...data, ...traces], layout: { showlegend: true, ...layout, ...axes, legend } };
  }

  // A trace that draws nothing but its entry in the legend.
  Strain.legendKey = (title, label, color, symbol = "square") => ({
    type: "scatter", mode: "markers", x: [null], y: [null], hoverinfo: "skip", showlegend: true,
    name: Strain.shorten(label, 26),
    marker: { color, symbol, size: 10 },
    legendgroup: title,
    legendgrouptitle: { text: Strain.shorten(title, 26) },
  });

  async function saveSvg(plot, name) {
    const url = await Plotly.toImage(plot, { format: "svg", width: null, height: null });
    Strain.download(`${name}.svg`, decodeURIComponent(url.slice(url.indexOf(",") + 1)), "image/svg+xml");
  }

  Strain.figure = (parent, { name, caption: text = "", onClick, onRelayout }) => {
    const box = element(parent, "figure");
    const plot = element(box, "div", "plot");
    const below = element(box, "figcaption");
    const caption = element(below, "p", "caption", text);
    Strain.button(below, "Save SVG", () => saveSvg(plot, name));
    let width = null;

    function listen() {
      width = plot.clientWidth;
      if (onClick) plot.on("plotly_click", (event) => onClick(event.points[0]));
      if (onRelayout) plot.on("plotly_relayout", onRelayout);
      new ResizeObserver(() => {
        if (!plot.clientWidth || plot.clientWidth === width) return;
        width = plot.clientWidth;
        Strain.track(Plotly.relayout(plot, { autosize: true }));
      }).observe(plot);
    }

    async function draw(figure) {
      const { data, layout: { height = 380, ...layout } } = asText(withBars(figure));
      plot.style.height = `${height}px`;
      await Strain.load("assets/plotly.min.js");
      await new Promise((resume) => setTimeout(resume)); // Lets the page respond between figures.
      await Plotly.react(plot, data, { template: look(), autosize: true, ...layout }, CONFIG);
      if (plot._fullLayout.height !== height) await Plotly.relayout(plot, { autosize: true });
      if (width === null) listen();
    }

    return { plot, caption, draw: (figure) => Strain.track(draw(figure)) };
  };

  Strain.widget("figure", (parent, data) => Strain.figure(parent, data).draw(data.figure));
})();
