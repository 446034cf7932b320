"""What each format version added to the results, so that every earlier one still opens."""

from typing import Any

FORMAT_VERSION = 2

Columns = dict[str, dict[str, str]]  # each table's columns, with their kinds

_GENE_RESULTS = {
    "genes": {"explained_by": "string"},
    "samples": {"mixed": "bool"},
    "species": {"n_mixed": "float64"},
}
# By version, then by action. A result from before that version gets these columns, empty.
_ADDED: dict[int, dict[str, Columns]] = {
    2: {
        "call-coverage": {
            "samples": {"core_share": "float64", "depth": "float64", "mixed": "bool"},
            "species": {"n_mixed": "float64"},
        },
        "gene-glm": _GENE_RESULTS,
        "gene-horseshoe": _GENE_RESULTS,
        "pglmm": {"species": {"explained_by": "string"}},
    },
}
EMPTY = {"string": "", "float64": float("nan"), "bool": False}


def migrated(run: dict[str, Any]) -> dict[str, Any]:
    """A stored run.json as today's, but for `fitted_in_version`: the version that it had.

    No number changes. That entry stays through collation, so a report can say what has improved.
    """
    columns = {table: dict(kinds) for table, kinds in run["columns"].items()}
    for version in range(run["format_version"] + 1, FORMAT_VERSION + 1):
        for table, added in _ADDED[version].get(run["action"], {}).items():
            if table in columns:
                columns[table] |= added
    origin = {"fitted_in_version": run["format_version"]}
    return origin | run | {"format_version": FORMAT_VERSION, "columns": columns}
