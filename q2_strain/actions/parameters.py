"""Inputs and parameters that several actions share, each described once."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from q2_types.feature_table import FeatureTable, Frequency, PresenceAbsence, RelativeFrequency
from q2_types.sample_data import SampleData
from qiime2.core.type import is_semantic_type
from qiime2.plugin import (
    Bool,
    Choices,
    Float,
    Int,
    List,
    Metadata,
    Range,
    Str,
    Threads,
)

from q2_strain.types.results import StrainCoverage

Options = TypeVar("Options")
Described = tuple[Any, str]  # a QIIME 2 type and its help text

ALPHA = 0.05
MIN_PREVALENCE = 0.005
RANDOM_SEED = 1
# Where Slurm, PBS, Torque, Grid Engine, LSF and Galaxy state a job's cores, which they may not
# enforce.
ALLOCATIONS = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "PBS_NUM_PPN",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
    "GALAXY_SLOTS",
)

Fraction = Float % Range(0, 1, inclusive_start=False)

SHARED: dict[str, Described] = {
    "table": (
        FeatureTable[Frequency | RelativeFrequency | PresenceAbsence],
        "Genes by samples, with ids of the form gene|species. With no | in any id, it is one "
        "species.",
    ),
    "coverage": (
        SampleData[StrainCoverage],
        "Which samples cover each species well, from call-coverage. Without it, the default "
        "calls are made.",
    ),
    "metadata": (Metadata, "The samples' metadata."),
    "outcome": (
        Str,
        "The column to explain. It is binary if it has two values or `case` is given, and "
        "continuous if it holds other numbers.",
    ),
    "case": (
        List[Str],
        "The outcome's values that are cases. Not needed for 0/1, true/false, yes/no or "
        "case/control.",
    ),
    "control": (
        List[Str],
        "The outcome's values that are controls. Needed if more than one is not a case; samples "
        "with the rest are left out.",
    ),
    "levels": (
        List[Str],
        "The outcome's classes, if it has more than two, with the reference or the lowest first. "
        "Samples with other values are left out.",
    ),
    "ordered": (Bool, "Take `levels` to rise in order, as stages do, and test for a trend."),
    "where": (
        Str,
        "An SQLite condition on the metadata, such as \"[site]='stool'\". Samples that do not "
        "meet it are left out.",
    ),
    "covariates": (List[Str], "Columns to adjust for, numeric or categorical."),
    "group": (Str, "A column that names each sample's study or batch, to adjust for."),
    "subject": (
        Str,
        "A column that names each sample's subject, if subjects were sampled more than once. "
        "The outcome may change within a subject, as in paired visits.",
    ),
    "independent": (
        Bool,
        "State that no subject was sampled twice. Without it, a study is refused if a column "
        "that you did not name ties together samples with the same strains and outcome.",
    ),
    "species": (List[Str], "The species to fit, as the table names them. By default, all."),
    "species_names": (
        Metadata,
        "Other names for the table's species: their names in the table as ids, and one column "
        "with their names in the other input.",
    ),
    "min_prevalence": (
        Float % Range(0, 0.5),
        "A gene is kept if more than this share of all samples carry it, and more than this "
        "share lack it, counting only those that cover the species well.",
    ),
    "adjust_depth": (
        Bool,
        "Adjust for how deeply the species was sequenced in each sample, as its core genes show "
        "in any unit. Without this, deeper samples seem to have more genes.",
    ),
    "engine": (
        Str % Choices("native", "stan"),
        "`native` is fast and needs no compiler. `stan` fits the same model with CmdStan, as a "
        "check.",
    ),
    "chains": (Int % Range(2, None), "The number of Markov chains."),
    "draws": (Int % Range(100, None), "The draws kept from each chain, at least."),
    "save_draws": (Bool, "Store the posterior draws, in a form that ArviZ opens."),
    "alpha": (Fraction, "The false discovery rate at which hits are called."),
    "trim_pattern": (
        Str,
        "A regular expression to remove from the data's sample ids before they are matched with "
        "the metadata's, such as '_bowtie2$'.",
    ),
    "random_seed": (Int % Range(0, None), "Fixes the random numbers, so that a run repeats."),
    "allow_empty": (
        Bool,
        "Give a result even if every species is skipped, as one partition of a table may need.",
    ),
    "num_partitions": (
        Int % Range(1, None),
        "How many parts of about equal work to split the species into. They run side by side "
        "with --parallel-config, and a resumed run keeps the finished ones. By default, one for "
        "every 16 million non-zero cells. It changes no result.",
    ),
    "threads": (
        Threads,
        "The threads to use; 0 or auto for every core that this job was given. It changes no "
        "result.",
    ),
}


def signature(function: Callable, **own: Described) -> dict[str, Any]:
    """The registration arguments for a function's inputs and parameters: `own`, else shared."""
    names = [
        name for name in inspect.signature(function).parameters if name not in ("ctx", "output_dir")
    ]
    described = {name: own[name] if name in own else SHARED[name] for name in names}
    inputs = [name for name in names if is_semantic_type(described[name][0])]
    parameters = [name for name in names if name not in inputs]
    return {
        "function": function,
        "inputs": {name: described[name][0] for name in inputs},
        "parameters": {name: described[name][0] for name in parameters},
        "input_descriptions": {name: described[name][1] for name in inputs},
        "parameter_descriptions": {name: described[name][1] for name in parameters},
    }


def settings_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The plain values among an action's `locals()`, for run.json, if they shape the result."""
    plain, unrecorded = (str, int, float, list), ("threads", "allow_empty")
    return {k: v for k, v in arguments.items() if isinstance(v, plain) and k not in unrecorded}


def options_from(settings: Mapping[str, Any], kind: type[Options]) -> Options:
    """A model's dataclass of options, from the settings of the same names."""
    return kind(**{name: settings.get(name) for name in inspect.signature(kind).parameters})


def resolve_threads(threads: int | str) -> int:
    if threads not in (0, "auto"):
        return int(threads)
    # Unlike the framework's count, joblib's heeds CPU affinity and a container's quota.
    from joblib import cpu_count

    stated = [int(text) for name in ALLOCATIONS if (text := os.getenv(name, "")).isdecimal()]
    return min([cpu_count(), *filter(None, stated)])
