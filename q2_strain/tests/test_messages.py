"""No message sends the user to a parameter that the action lacks."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

from q2_strain.plugin_setup import plugin
from q2_strain.tests.test_layers import imports_of

PACKAGE = Path(__file__).parents[1]
PARAMETERS = {
    name: {*action.signature.inputs, *action.signature.parameters}
    for name, action in plugin.actions.items()
}
MODULES = {name: action._callable.__module__ for name, action in plugin.actions.items()}
STEPS_OF_ANALYZE = ["call_coverage", "gene_trees", "gene_glm_part", "pglmm", "split_trees"]
# Messages that only a use of this very parameter brings up, by the module that holds them.
ONLY_WHEN_GIVEN = {
    "study/outcomes/reading.py": {"levels"},
    "models/genes/glm.py": {"all_terms"},
    "models/genes/source.py": {"predictor"},
    "models/pglmm/species.py": {"draws", "save_draws"},
}


@cache
def imported_files(path):
    modules = {name.split(".", 1)[1] for name in imports_of(path) if name.startswith("q2_strain.")}
    parts = [module.split(".") for module in modules]
    files = (PACKAGE.joinpath(*own).with_suffix(".py") for p in parts for own in (p, p[:-1]) if own)
    return {file for file in files if file.is_file()}


def model_files(action):
    """The files of the models and the study that an action's own function can reach."""
    modules = [MODULES[action], *[MODULES["gene_glm"]] * (action == "gene_glm_part")]
    found = {PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py") for module in modules}
    waiting = list(found)
    while waiting:
        new = imported_files(waiting.pop()) - found
        new = {file for file in new if file.parent.name != "actions" or file.stem == "analysis"}
        found |= new
        waiting += new
    return found


def messages(path):
    """The text of everything that the file raises, and of its constants."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Raise | ast.Assign | ast.Return):
            texts = (n.value for n in ast.walk(node) if isinstance(n, ast.Constant))
            yield " ".join(text for text in texts if isinstance(text, str))


@pytest.mark.parametrize("action", [name for name in PARAMETERS if not name.startswith("plot")])
def test_a_message_names_only_the_actions_own_parameters(action):
    reached = [action, *STEPS_OF_ANALYZE * (action == "analyze")]
    takes_metadata, known = "metadata" in PARAMETERS[action], set().union(*PARAMETERS.values())
    for path in set().union(*map(model_files, reached)):
        file = path.relative_to(PACKAGE).as_posix()
        if file.startswith("actions/") or not _can_raise(action, file, takes_metadata):
            continue
        for text in messages(path):
            owners = [name for name in PARAMETERS if name.replace("_", "-") in text]
            allowed = set().union(*(PARAMETERS[name] for name in [action, *owners]))
            named = set(re.findall(r"`(\w+)`", text)) & known
            assert named <= allowed | ONLY_WHEN_GIVEN.get(file, set()), (file, text)


def _can_raise(action, file, takes_metadata):
    """An action imports some modules for one function, and never reaches their messages."""
    if action.startswith("collate"):
        return file == "models/collate.py"
    if file.startswith("study/outcomes/"):
        return "outcome" in PARAMETERS[action]
    if file.startswith("study/") or file == "models/repeats.py":
        return takes_metadata
    if file == "models/genes/table_checks.py":
        return "adjust_depth" in PARAMETERS[action]
    return True
