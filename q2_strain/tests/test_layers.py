"""Data flows one way, and loading the plugin stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]
_BASE = {"runtime", "wording"}
MAY_IMPORT = {
    "runtime": set(),
    "stats": set(),
    "stan": {"stats"},
    "data": {"stats"},
    "tables": set(),
    "readers": {"tables"},
    "study": {"tables", "stats"},
    "trees": {"data", "tables", "study"},
    "simulate": {"data", "trees", "stats"},
    "models": {"data", "tables", "trees", "study", "stats", "stan"},
    "reports": {"models", "data", "tables", "study", "stats"},
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        for name in imports_of(path):
            top, below = [*name.split("."), ""][:2]
            assert top not in ("qiime2", "rachis", "q2_types"), path
            allowed = MAY_IMPORT[layer] | _BASE | {layer, "", "__version__"}
            assert top != "q2_strain" or below in allowed, (path, name)


def test_loading_the_plugin_imports_no_heavy_library():
    script = (
        "import sys, importlib, qiime2\n"
        "from qiime2.sdk import PluginManager\n"
        "PluginManager()\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = ("plotly", "cmdstanpy", "q2_strain.models", "q2_strain.reports")
    assert "q2_strain.plugin_setup" in loaded
    assert not [name for name in loaded if name.startswith(heavy)]
