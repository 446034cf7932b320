"""The metadata's columns that the user did not name, which may yet explain a finding."""

import re
from collections.abc import Iterator

import pandas as pd

from q2_strain.study.analysis import SUBJECTS, Analysis
from q2_strain.study.checks import is_id_like
from q2_strain.study.columns import as_levels, commonest, is_numeric, read_column

MOST_CODES = 30
MOST_LEVELS = 100
# A column that types the strains is the finding under another name. It neither confounds a
# lineage effect nor marks repeats, and where lineage decides the outcome only its name can tell.
_STRAIN_TYPING = re.compile(
    r"\b((sub ?)?(lineage|clade|species|type)s?(?<!\btype)(?<!\btypes)|clon(e|es|al)|outbreak"
    r"|strain type|sequence ?type|sero ?(type|var|group)|phylo ?(group|type)|ribotype"
    r"|st|cc|(cg|wg)?mlst|gpsc|baps|poppunk)\b"
)


def readable_columns(unused: pd.DataFrame, ids: pd.Index) -> Iterator[pd.Series]:
    """Each unused column that varies in these samples, as numbers or as levels."""
    for name in sorted(unused):
        words = re.sub(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()
        if _STRAIN_TYPING.search(words):
            continue
        try:
            column = read_column(unused, name)
        except ValueError:  # the user did not ask for it, so it must not stop the run
            column = unused[name].astype(object)
        column = column.reindex(ids)
        if column.nunique() > 1:
            yield column


def possible_confounders(analysis: Analysis) -> list[pd.Series]:
    """By sample, or by subject. Whole numbers may be codes, so they are tried as levels too."""
    unused = list(readable_columns(analysis.unused, analysis.y.index))
    numbers = [c for c in [*unused, *(c for _, c in analysis.covariates.items())] if is_numeric(c)]
    coded = [as_levels(c) for c in numbers if 2 < c.nunique() <= MOST_CODES and not any(c % 1 > 0)]
    columns = [*unused, *coded]
    if analysis.layout == SUBJECTS:
        subject = analysis.subject
        columns = [
            c.groupby(subject).mean() if is_numeric(c) else commonest(c, subject) for c in columns
        ]
    return [
        column
        for column in columns
        if is_numeric(column) or (column.nunique() <= MOST_LEVELS and not is_id_like(column))
    ]
