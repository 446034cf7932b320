"""Assembles the plugin from every module of `types` and `actions` that has a `register`."""

import importlib
import pkgutil

from qiime2.plugin import Plugin

from q2_strain import __version__, actions, types
from q2_strain.actions.citations import cite

plugin = Plugin(
    name="strain",
    version=__version__,
    website="https://library.qiime2.org",
    package="q2_strain",
    short_description="Strain-level associations with an outcome.",
    description=(
        "Finds the genes, lineages and pathways within a microbial species that go with an "
        "outcome, in metagenomes and in imperfect genomes."
    ),
    citations=cite("ghazi2025anpan", "trinh2023happi"),
)

for package in (types, actions):
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        module = importlib.import_module(found.name)
        if hasattr(module, "register"):
            module.register(plugin)
