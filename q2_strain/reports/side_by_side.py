"""A figure of several effects for each feature, such as one for each level of the outcome."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from q2_strain.reports.figures import COLOURS, TOP_LEGEND, guide

Intervals = tuple[pd.Series, pd.Series, pd.Series]  # estimates, and their lower and upper ends


def effects_side_by_side(
    names: pd.Series, series: Mapping[str, Intervals], title: str
) -> dict[str, Any]:
    shifts = np.linspace(-0.45, 0.45, len(series) + 2)[1:-1]
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": label,
            "showlegend": True,
            "x": estimate,
            "y": np.arange(len(names)) + shift,
            "text": names,
            "marker": {"color": colour, "size": 7},
            "error_x": {"array": upper - estimate, "arrayminus": estimate - lower}
            | {"color": colour, "width": 0, "thickness": 1.6},
            "hovertemplate": "%{text}<br>%{x:.2f}<extra></extra>",
        }
        for (label, (estimate, lower, upper)), shift, colour in zip(
            series.items(), shifts, cycle(COLOURS["levels"]), strict=False
        )
        if estimate.notna().any()
    ]
    rows = {"tickvals": range(len(names)), "ticktext": names, "ticks": "", "showline": False}
    layout = {
        "height": 140 + (14 + 7 * len(series)) * len(names),
        "xaxis": {"title": {"text": title}},
        "yaxis": rows | {"range": [len(names) - 0.4, -0.6], "tickfont": {"size": 11}},
        "shapes": [guide(x=0)],
        **TOP_LEGEND,
    }
    return {"data": traces, "layout": layout}
