"""The one report page: offline, interactive, and safe for users' text.

A report is a list of blocks, plus sections that load only when opened::

    from q2_strain.reports import page
    from q2_strain.reports.figures import COLOURS, colour_bar, histogram, thin
    from q2_strain.reports.opening import opening

    page.write_report(
        output_dir,
        "Pathway effects",
        [
            opening(run, species, ["3 pathways in 2 species go with disease."]),
            page.heading("All species"),
            page.row(page.figure(volcano, "volcano", "A caption."), page.figure(...)),
            page.table(species, "species", links={"species": None}),
        ],
        sections=(page.Section(name, [page.figure(...)]) for name in fitted),
        scripts=["pathways.js"],
    )

**Text.** Pass every string as it is, and escape nothing. In a figure, every string is shown as
text and a newline breaks the line. Only `hovertemplate`, `texttemplate` and strings wrapped as
`markup("σ<sub>P</sub>")` are read as plotly's markup: keep users' text out of those, and hand it in
through `text` or `customdata`. Give an axis of names `"type": "category"`. The `name` of a figure
or table is the name of its download, so it is a constant of ours.

**Figures** are plain plotly dicts, `{"data": [...], "layout": {...}}`, which may hold NumPy arrays
and pandas Series. They get the shared look and a button that saves an SVG; so use no WebGL trace,
and `figures.thin` a large scatter. Set `layout.height`; the width follows the page. One more key
draws outcome and covariate bars, with their legend::

    "bars": {
        "columns": [colour_bar("disease", values, outcome=True), colour_bar("age", ages)],
        "along": "x",            # the samples' axis: "x", "x2", "y", ...
        "domain": [0.9, 1],      # the bars' share of the figure in the other direction
        "order": [2, 0, 1],      # optional: which values to draw, at 0, 1, 2, ... on that axis
        "samples": sample_ids,   # optional: for the hover
    }

**Sections** are listed in a side bar by `name` (the species); those that share a name become its
tabs. `table(links=...)` turns cells into links to them. Any iterable will do, and a generator
keeps only one in memory.

**Your own JavaScript.** Name a file of `q2_strain/assets/` in `scripts`, and place
`page.widget("pathways", data)` among the blocks. The file says how to draw it::

    Strain.widget("pathways", (parent, data) => {
      const figure = Strain.figure(parent, {name: "pathway", caption: "...", onClick(point) {}});
      const show = (row) => figure.draw({data: [...], layout: {...}});  // draws or redraws
      Strain.table(parent, data.table, {onSelect: show});  // data.table: page.table_data(...)
      show(0);
    });

- `Strain.figure(parent, {name, caption, onClick, onRelayout})` gives `{draw(figure), plot,
  caption}`. `onClick` gets plotly's point: look things up by its `curveNumber` and `pointNumber`.
- `Strain.table(parent, table, {onSelect})` gives `{update(table)}`. `onSelect` gets the row's
  position in the table as given. A table is `{name, columns: [{name, values}]}` at least.
- `Strain.controls(parent)` gives a row for `Strain.select(row, label, options, onChange, chosen)`,
  whose `onChange` gets the option's position, `Strain.number(row, label, value, onChange)`,
  `Strain.checkbox(row, label, checked, onChange)` and `Strain.button(row, label, onClick)`.
- `Strain.element(parent, tag, className, text)`, `Strain.format(number)`,
  `Strain.shorten(text, length)`, `Strain.link(parent, text, section, tab)`, `Strain.colours`
  (`figures.COLOURS`), and `{markup: "..."}` for `markup`. Never set `innerHTML`.
"""

import hashlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Template
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

import q2_strain
from q2_strain.reports.figures import COLOURS
from q2_strain.runtime.full_disk import explain_full_disk

ASSETS = Path(__file__).parents[1] / "assets"
SHARED_SCRIPTS = ("page.js", "table.js", "figure.js")


@dataclass(frozen=True)
class Element:
    """HTML, and for each `.widget` element in it, in order, who draws it and from what."""

    html: Markup
    widgets: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class Section:
    """Blocks that load when opened. `note` stands beside the name in the side bar."""

    name: str
    blocks: Sequence[Element]
    tab: str = ""
    note: str = ""


def heading(text: str) -> Element:
    return Element(Markup("<h2>{}</h2>").format(text))


def paragraph(text: str) -> Element:
    return Element(Markup("<p>{}</p>").format(text))


def warning(text: str) -> Element:
    return Element(Markup('<p class="warning">{}</p>').format(text))


def bullets(items: Iterable[str]) -> Element:
    return group([Element(Markup("<li>{}</li>").format(item)) for item in items], tag="ul")


def facts(pairs: Mapping[str, object]) -> Element:
    """Labelled values, one a line."""
    lines = [Element(Markup("<dt>{}</dt><dd>{}</dd>").format(*pair)) for pair in pairs.items()]
    return group(lines, tag="dl")


def tiles(counts: Mapping[str, int | str]) -> Element:
    """A row of headline numbers, each over its label."""
    tile = Markup("<div><strong>{}</strong>{}</div>")
    shown = {label: n if isinstance(n, str) else f"{n:,}" for label, n in counts.items()}
    return group([Element(tile.format(n, label)) for label, n in shown.items()], "tiles")


def row(*blocks: Element) -> Element:
    """Blocks side by side, where the window is wide enough."""
    return group(blocks, "row")


def folded(summary: str, *blocks: Element) -> Element:
    """Blocks hidden until their summary is clicked."""
    label = Element(Markup("<summary>{}</summary>").format(summary))
    return group([label, *blocks], tag="details")


def group(blocks: Iterable[Element], style: str = "", tag: str = "div") -> Element:
    """Several blocks as one."""
    blocks = list(blocks)
    inner = Markup("").join(block.html for block in blocks)
    html = Markup('<{0} class="{1}">{2}</{0}>').format(tag, style, inner)
    return Element(html, tuple(drawn for block in blocks for drawn in block.widgets))


def widget(kind: str, data: Any) -> Element:
    """A place drawn by the function that a script gave to `Strain.widget(kind, ...)`."""
    return Element(Markup('<div class="widget"></div>'), ((kind, data),))


def markup(text: str) -> dict[str, str]:
    """A string of ours that plotly may read as markup."""
    return {"markup": text}


def figure(spec: Mapping[str, Any], name: str, caption: str = "") -> Element:
    return widget("figure", {"figure": spec, "name": name, "caption": caption})


def table(frame: pd.DataFrame, name: str, caption: str = "", **options: Any) -> Element:
    """A table that sorts, filters, pages and downloads. `options` are those of `table_data`."""
    return widget("table", table_data(frame, name, caption, **options))


def table_data(
    frame: pd.DataFrame,
    name: str,
    caption: str = "",
    *,
    show: Sequence[str] | None = None,
    links: Mapping[str, str | None] | None = None,
    link_by: str = "species",
    hints: Mapping[str, str] | None = None,
    page_size: int = 15,
) -> dict[str, Any]:
    """A frame's columns, without its index, as `Strain.table` takes them.

    `show` names the columns on screen, in order, and may name absent ones; the download has every
    column at full precision. `links` maps a column to a tab, or to None for the first: its cells
    link there, in the section that the row's `link_by` column names, if there is one. `hints`
    explains columns when their header is hovered.
    """
    return {
        "name": name,
        "caption": caption,
        "columns": [{"name": str(column), "values": values} for column, values in frame.items()],
        "show": None if show is None else [column for column in show if column in frame],
        "links": dict(links or {}),
        "linkBy": link_by,
        "hints": dict(hints or {}),
        "pageSize": page_size,
    }


@explain_full_disk()
def write_report(
    output_dir: str | Path,
    title: str,
    blocks: Iterable[Element],
    sections: Iterable[Section] = (),
    scripts: Sequence[str] = (),
) -> None:
    """Write `index.html` and all that it loads."""
    folder = Path(output_dir)
    scripts = list(dict.fromkeys([*SHARED_SCRIPTS, *scripts]))
    (folder / "assets").mkdir(parents=True, exist_ok=True)
    for name in ["page.css", *scripts]:
        shutil.copyfile(ASSETS / name, folder / "assets" / name)
    plotly_js = files("plotly") / "package_data" / "plotly.min.js"
    (folder / "assets" / "plotly.min.js").write_bytes(plotly_js.read_bytes())

    listed = [_write_section(folder, section) for section in sections]
    overview = group(blocks)
    start = {"widgets": overview.widgets, "sections": listed, "colours": COLOURS}
    template = Template((ASSETS / "page.html").read_text(encoding="utf-8"), autoescape=True)
    html = template.render(
        title=title,
        overview=overview.html,
        start=_script_literal(start),
        scripts=scripts,
        version=q2_strain.__version__,
    )
    (folder / "index.html").write_text(html, encoding="utf-8")


def _write_section(folder: Path, section: Section) -> dict[str, str]:
    # A digest keeps users' text out of file names, and a link the same from run to run.
    key = hashlib.sha256(f"{section.name}\n{section.tab}".encode()).hexdigest()[:16]
    content = group(section.blocks)
    literal = _script_literal({"key": key, "html": content.html, "widgets": content.widgets})
    (folder / "sections").mkdir(exist_ok=True)
    (folder / "sections" / f"{key}.js").write_text(f"Strain.receive({literal});", encoding="utf-8")
    return {"key": key, "name": section.name, "tab": section.tab, "note": section.note}


def _script_literal(value: Any) -> Markup:
    """JavaScript, not JSON: NaN and Infinity pass as they are."""
    return htmlsafe_json_dumps(value, default=_plain, separators=(",", ":"))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        return value.tolist()
    if isinstance(value, pd.api.extensions.ExtensionArray | range):
        return list(value)
    if value is pd.NA:
        return None
    raise TypeError(f"A report cannot hold a {type(value).__name__}.")
