"""Colours and figure parts that all reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

# Hues that stay apart for colour-blind readers.
COLOURS: dict[str, Any] = {
    "case": "#d55e00",
    "control": "#56b4e9",
    "hit": "#c2185b",
    "lineage": "#e69f00",
    "none": "#a9b0b8",
    "main": "#1f5a85",
    "ink": "#1f2933",
    "present": "#24476b",
    "absent": "#edf1f5",
    "missing": "#ffffff",
    "levels": [
        *("#44aa99", "#ddcc77", "#882255", "#88ccee", "#117733", "#cc6677"),
        *("#332288", "#999933", "#aa4499", "#661100", "#6699cc", "#888888"),
    ],
    "outcome_ramp": ["#fdeee0", "#9c3a00"],
    "ramps": [["#efedf5", "#54278f"], ["#e5f5e0", "#00682a"], ["#f0f0f0", "#252525"]],
    "diverging": [[0, "#2166ac"], [0.5, "#f2f2f2"], [1, "#b2182b"]],
}
# For a layout: the legend in one line above the panel.
TOP_LEGEND = {
    "showlegend": True,
    "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
}


def colour_bar(
    name: str,
    values: ArrayLike,
    *,
    outcome: bool = False,
    levels: tuple[str, ...] | None = None,
) -> dict[str, Any]:
    """One outcome or covariate bar, for a figure's `bars`.

    Numbers get a ramp and anything else a colour a level. `levels` label an outcome that is
    coded 0, 1, …; one that holds only 0 and 1 is taken as cases and controls without them. A
    categorical Series keeps its categories, so that a level has one colour in every species.
    """
    column = pd.Series(values)
    bar = {"name": name, "outcome": outcome}
    if pd.api.types.is_numeric_dtype(column):
        column = column.astype(float)
        if levels is None and outcome and column.dropna().isin([0, 1]).all():
            levels = ("control", "case")
        return bar | {"values": column.to_numpy(), "levels": levels}
    coded = pd.Categorical(column)
    codes = [None if code < 0 else code for code in coded.codes.tolist()]
    return bar | {"values": codes, "levels": [str(level) for level in coded.categories]}


def histogram(
    values: ArrayLike,
    bins: int = 20,
    limits: tuple[float, float] | None = None,
    colour: str = COLOURS["main"],
) -> dict[str, Any]:
    """A bar trace of the finite values' counts, whose size does not grow with their number."""
    numbers = np.asarray(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    if np.asarray(values).dtype.kind in "iu" and (limits or len(numbers)):
        # Every bin must span as many whole numbers as the others.
        low, high = limits or (numbers.min(), numbers.max())
        width = np.ceil((high - low + 1) / bins)
        bins = int(np.ceil((high - low + 1) / width))
        limits = (low - 0.5, low - 0.5 + bins * width)
    counts, edges = np.histogram(numbers, bins, limits)
    return {
        "type": "bar",
        "x": (edges[:-1] + edges[1:]) / 2,
        "y": counts,
        "width": edges[1] - edges[0],
        "customdata": np.column_stack([edges[:-1], edges[1:]]),
        "marker": {"color": colour, "line": {"color": "white", "width": 0.5}},
        "hovertemplate": "%{customdata[0]:.6~g} to %{customdata[1]:.6~g}: %{y:,}<extra></extra>",
        "showlegend": False,
    }


def stacked_bars(
    names: Sequence[str], series: Mapping[str, tuple[ArrayLike, str]], title: str
) -> dict[str, Any]:
    """A figure with a bar for each name, made of each series' counts in its colour."""
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label,
            "x": counts,
            "y": names,
            "marker": {"color": colour},
            "hovertemplate": "%{y}<br>%{fullData.name}: %{x:,}<extra></extra>",
        }
        for label, (counts, colour) in series.items()
    ]
    layout = {
        "height": 110 + 22 * len(names),
        "barmode": "stack",
        "xaxis": {"title": {"text": title}},
        "yaxis": {"type": "category", "autorange": "reversed", "dtick": 1},
    }
    return {"data": traces, "layout": layout | TOP_LEGEND}


def thin(x: ArrayLike, y: ArrayLike, limit: int = 3000) -> NDArray[np.intp]:
    """Positions of at most `limit` finite points that draw the same outline as all of them.

    Keeps the first point in each cell of a grid, so only points that hide each other are lost.
    """
    points = np.array([x, y], dtype=float)
    kept = np.flatnonzero(np.isfinite(points).all(axis=0))
    if len(kept) <= limit:
        return kept
    across, up = ((axis - axis.min()) / (np.ptp(axis) or 1) for axis in points.take(kept, axis=1))
    cells = 8 * int(np.sqrt(limit))
    while len(kept) > limit:
        cell = (across * cells).astype(int) * (cells + 1) + (up * cells).astype(int)
        first = ~pd.Index(cell).duplicated()
        kept, across, up = kept[first], across[first], up[first]
        cells = cells * 3 // 4
    return kept


def surprise(p_values: pd.Series) -> np.ndarray:
    return -np.log10(np.maximum(p_values.to_numpy(), 1e-300))


def guide(*, x: float | None = None, y: float | None = None, axes: str = "") -> dict[str, Any]:
    """A dashed line across a panel, for `layout.shapes`. `axes` is "2" for x2 and y2."""
    along, across, at = ("y", "x", x) if y is None else ("x", "y", y)
    return {
        "type": "line",
        f"{along}ref": f"{along}{axes} domain",
        f"{along}0": 0,
        f"{along}1": 1,
        f"{across}ref": f"{across}{axes}",
        f"{across}0": at,
        f"{across}1": at,
        "line": {"color": COLOURS["ink"], "width": 1, "dash": "4px,3px"},
    }


def diagonal(reach: float) -> dict[str, Any]:
    """The dashed line y = x, from 0."""
    return guide(x=0) | {"yref": "y", "x1": reach, "y1": reach}
