"""What every action owes the CLI, Galaxy and the other plugins."""

import dataclasses
import inspect

import pytest
from qiime2.plugin import Properties
from qiime2.sdk import PluginManager
from qiime2.sdk.usage import ExecutionUsage
from qiime2.sdk.util import interrogate_collection_type

from q2_strain.models.pathways.fit import PathwayOptions
from q2_strain.models.pglmm.settings import Settings

PLUGIN = PluginManager().get_plugin(id="strain")
ACTIONS = sorted(PLUGIN.actions)
EXAMPLES = [(name, example) for name in ACTIONS for example in PLUGIN.actions[name].examples]
INPUTS = {}


def made_once(factory):
    """Examples share their simulated inputs, which take longer to make than to analyse."""
    key = (factory.__code__, repr(inspect.getclosurevars(factory).nonlocals))
    return lambda: INPUTS[key] if key in INPUTS else INPUTS.setdefault(key, factory())


class CalledActions(ExecutionUsage):
    """Runs an example, with its own assertions, and notes which actions it called."""

    def __init__(self):
        super().__init__()
        self.called = []

    def init_artifact(self, name, factory):
        return super().init_artifact(name, made_once(factory))

    def init_metadata(self, name, factory):
        return super().init_metadata(name, made_once(factory))

    def action(self, action, inputs, outputs):
        self.called.append(action.action_id)
        return super().action(action, inputs, outputs)


@pytest.mark.parametrize(("action", "example"), EXAMPLES)
def test_usage_example_runs(action, example):
    use = CalledActions()
    PLUGIN.actions[action].examples[example](use)
    assert action in use.called


def specs(action):
    signature = PLUGIN.actions[action].signature
    return [*signature.inputs.items(), *signature.parameters.items(), *signature.outputs.items()]


@pytest.mark.parametrize("action", ACTIONS)
def test_action_is_documented(action):
    assert PLUGIN.actions[action].description
    assert PLUGIN.actions[action].examples
    bare = {name for name, spec in specs(action) if not spec.has_description()}
    assert bare <= {"visualization"}


@pytest.mark.parametrize("action", ACTIONS)
def test_signature_has_only_what_galaxy_renders(action):
    for name, spec in specs(action):
        assert Properties.__name__ not in str(spec.qiime_type), name
        style = interrogate_collection_type(spec.qiime_type).style
        assert style not in ("monomorphic", "complex"), f"{name} is a union of lists"
    for name, spec in PLUGIN.actions[action].signature.outputs.items():
        assert spec.qiime_type.name != "List", name


def test_no_name_can_clash_with_another_plugins():
    names = [*PLUGIN.type_fragments, *PLUGIN.formats]
    assert "StrainHumannFormat" in names
    assert [name for name in names if not name.startswith("Strain")] == []


@pytest.mark.parametrize(
    ("action", "options"), [("pglmm", Settings), ("pathway_effects", PathwayOptions)]
)
def test_the_models_that_are_validated_have_the_actions_defaults(action, options):
    parameters = PLUGIN.actions[action].signature.parameters
    for field in dataclasses.fields(options):
        if field.default is not dataclasses.MISSING:
            assert field.default == parameters[field.name].default, field.name
