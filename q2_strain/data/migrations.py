"""What each format version added to the results, so that every earlier one still opens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Added:
    """A column that older results lack, and its values there."""

    kind: str
    values: Callable[[pd.DataFrame], Any]


_TEXT, _NUMBER = Added("string", lambda _: ""), Added("float64", lambda _: float("nan"))
_FALSE = Added("bool", lambda _: False)
_IN_TREE = Added("bool", lambda rows: ~rows["reason"].str.startswith("in the metadata"))
_DESIGN = Added("string", lambda rows: "subjects" if "n_subjects" in rows else "samples")
_GENE_RESULTS = {
    "genes": {"explained_by": _TEXT},
    "samples": {"mixed": _FALSE},
    "species": {"n_mixed": _NUMBER},
}
# By version, action and table.
_ADDED: dict[int, dict[str, dict[str, dict[str, Added]]]] = {
    2: {
        "call-coverage": {
            "samples": {"core_share": _NUMBER, "depth": _NUMBER, "mixed": _FALSE},
            "species": {"n_mixed": _NUMBER},
        },
        "gene-glm": _GENE_RESULTS,
        "gene-horseshoe": _GENE_RESULTS,
        "pglmm": {
            "species": {"explained_by": _TEXT, "design": _DESIGN},
            "dropped": {"in_tree": _IN_TREE},
        },
        "pathway-effects": {"species": {"design": _DESIGN}},
    },
}


def added_columns(run: dict[str, Any], table: str) -> dict[str, Added]:
    """What this table has gained since a stored run.json was written."""
    later = range(run["format_version"] + 1, FORMAT_VERSION + 1)
    gained = (_ADDED[version].get(run["action"], {}).get(table, {}) for version in later)
    return {name: column for columns in gained for name, column in columns.items()}


def migrated(run: dict[str, Any]) -> dict[str, Any]:
    """A stored run.json as today's, but for `fitted_in_version`: the version that it had.

    No number changes. That entry stays through collation, so a report can say what has improved.
    """
    columns = {
        table: kinds | {name: added.kind for name, added in added_columns(run, table).items()}
        for table, kinds in run["columns"].items()
    }
    older = {"fitted_in_version": run["format_version"]}
    if run["format_version"] < 2 and "outcome" in run:
        older["design"] = "subjects" if run["settings"].get("subject") else "samples"
    return older | run | {"format_version": FORMAT_VERSION, "columns": columns}
