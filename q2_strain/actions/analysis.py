"""From an action's parameters to the analysis that they ask for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import qiime2

if TYPE_CHECKING:
    from q2_strain.study.analysis import Analysis


def analysis_of(metadata: qiime2.Metadata, settings: Mapping[str, Any]) -> "Analysis":
    from q2_strain.study.analysis import build_analysis
    from q2_strain.study.outcomes.reading import Coding

    given = settings.get
    return build_analysis(
        metadata.to_dataframe(),
        settings["outcome"],
        Coding(given("case"), given("control"), given("levels"), given("ordered")),
        given("covariates"),
        given("group"),
        given("subject"),
        [settings["offset"]] if given("offset") else [],
        selected_ids(metadata, given("where")),
    )


def selected_ids(metadata: qiime2.Metadata, where: str | None) -> set[str] | None:
    if not where:
        return None
    if not (ids := metadata.get_ids(where)):
        raise ValueError(f"No row of the metadata meets `where`: {where}")
    return ids
