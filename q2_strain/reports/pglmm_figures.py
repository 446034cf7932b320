"""The lineage report's figures, but for the tree, which assets/lineages.js draws."""

from typing import Any

import numpy as np
import pandas as pd

from q2_strain.reports.figures import COLOURS, TOP_LEGEND, guide, thin
from q2_strain.stats.pglmm.fit import CLEAR_GAIN
from q2_strain.stats.pglmm.loo import HIGH_PARETO_K

MOST_SPECIES = 100
VERDICTS = {"clear": "clear", "unclear": "unclear", "none": "no gain", "": "not converged"}
_VERDICT_COLOURS = {"clear": "hit", "unclear": "main", "none": "none", "": "lineage"}
_MODELS = {"base": ("without the tree", "none", -0.15), "pglmm": ("PGLMM", "main", 0.15)}
_HALF_WIDTHS = {1.96: 1.5, 0.674: 5}  # of the 95% and 50% intervals, each with its line's width


def gains(species: pd.DataFrame) -> dict[str, Any]:
    data = []
    for verdict, label in VERDICTS.items():
        rows = np.flatnonzero(species["verdict"] == verdict)
        part, colour = species.iloc[rows], COLOURS[_VERDICT_COLOURS[verdict]]
        if not len(rows):
            continue
        for reach, thickness in _HALF_WIDTHS.items():
            bars = {"array": reach * part["elpd_se"], "thickness": thickness, "width": 0}
            data.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": label,
                    "legendgroup": label,
                    "showlegend": reach < 1,
                    "x": part["elpd_diff"],
                    "y": rows,
                    "text": part["species"],
                    "customdata": part["elpd_se"],
                    "error_x": bars | {"color": colour},
                    "marker": {"color": colour, "size": 11, "line": {"color": "white", "width": 1}},
                    "hovertemplate": "%{text}<br>%{x:.1f} ± %{customdata:.1f}<extra></extra>",
                }
            )
    names = {"tickvals": range(len(species)), "ticktext": species["species"], "ticks": ""}
    layout = {
        "height": 130 + 22 * len(species),
        **TOP_LEGEND,
        "xaxis": {
            "title": {"text": "ELPD gain over the model without the tree"},
            "zeroline": True,
            "zerolinecolor": COLOURS["none"],
            "rangemode": "tozero",
        },
        "yaxis": names | {"range": [len(species) - 0.3, -0.7], "showline": False},
        "shapes": [guide(x=CLEAR_GAIN)],
    }
    return {"data": data, "layout": layout}


def predictive(check: pd.DataFrame, x_title: str, y_title: str) -> dict[str, Any]:
    data: list[dict[str, Any]] = []
    for model, (label, colour, side) in _MODELS.items():
        bins = check[check["model"] == model]
        width = bins["stop"] - bins["start"]
        data.append(
            {
                "type": "bar",
                "name": label,
                "x": bins["start"] + (0.5 + side) * width,
                "width": 0.3 * width,
                "base": bins["lower"],
                "y": bins["upper"] - bins["lower"],
                "marker": {"color": COLOURS[colour], "opacity": 0.6},
                "hoverinfo": "skip",
            }
        )
    data.append(
        {
            "type": "scatter",
            "mode": "markers",
            "name": "observed",
            "x": (bins["start"] + bins["stop"]) / 2,
            "y": bins["observed"],
            "marker": {"color": COLOURS["ink"]},
            "hovertemplate": "%{y:.3~g}<extra></extra>",
        }
    )
    layout = {
        "barmode": "overlay",
        "xaxis": {"title": {"text": x_title}},
        "yaxis": {"title": {"text": y_title}},
        **TOP_LEGEND,
    }
    return {"data": data, "layout": layout}


def correlation(pairs: pd.DataFrame, sample_ids: pd.Series) -> dict[str, Any]:
    shown, places = np.unique(pairs[["tip", "other_tip"]], return_inverse=True)
    rows, columns = places.reshape(-1, 2).T
    matrix = np.eye(len(shown))
    matrix[rows, columns] = matrix[columns, rows] = pairs["correlation"]
    is_signed = matrix.min() < 0
    heatmap = {
        "type": "heatmap",
        "x": sample_ids.iloc[shown],
        "y": sample_ids.iloc[shown],
        "z": matrix,
        "zmin": -1 if is_signed else 0,
        "zmax": 1,
        "colorscale": COLOURS["diverging"]
        if is_signed
        else [[0, "white"], [1, COLOURS["present"]]],
        "colorbar": {"thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{x}<br>%{y}<br>%{z:.2f}<extra></extra>",
    }
    axis = {"type": "category", "visible": False, "constrain": "domain"}
    layout = {"xaxis": axis, "yaxis": axis | {"autorange": "reversed", "scaleanchor": "x"}}
    return {"data": [heatmap], "layout": layout | {"height": 420}}


def pareto(tips: pd.DataFrame) -> dict[str, Any]:
    gain = tips["elpd_pglmm"] - tips["elpd_base"]
    kept = thin(gain, tips["pareto_k"])
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": gain.iloc[kept],
        "y": tips["pareto_k"].iloc[kept],
        "text": tips["sample_id"].iloc[kept],
        "marker": {"color": COLOURS["main"], "size": 5, "opacity": 0.6},
        "hovertemplate": "%{text}<br>gain %{x:.2f}, k %{y:.2f}<extra></extra>",
    }
    layout = {
        "height": 420,
        "xaxis": {"title": {"text": "ELPD gain"}},
        "yaxis": {"title": {"text": "Pareto k"}, "autorangeoptions": {"include": 0.8}},
        "shapes": [guide(y=HIGH_PARETO_K)],
    }
    return {"data": [points], "layout": layout}
