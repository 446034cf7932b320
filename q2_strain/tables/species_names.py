"""Matching one tool's species names to another's."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from q2_strain.wording import nearest_names, some

_SGB = re.compile(r"(?<![A-Za-z])(?:SGB|EUK)\d+")
_STRAIN = re.compile(r"(?:^|[|;.])\s*t__")
_SPECIES = re.compile(r"(?:^|[|;.])\s*s__")


@dataclass(frozen=True)
class SpeciesMatch:
    matches: dict[str, str]  # each name's other; several SGBs may share their species' one
    matched_by: dict[str, str]  # "species_names", "id", "SGB" or "name"
    unmatched: dict[str, str]  # the rest of the names, each with the reason
    unmatched_others: list[str]


def match_species(
    names: Sequence[str],
    others: Sequence[str],
    species_names: pd.DataFrame | None = None,
    *,
    other_sgbs: Mapping[str, str] | None = None,
    source: str = "the other input",
) -> SpeciesMatch:
    """Find each of the table's species among `others`, which come from `source`.

    The first rule that applies decides: the user's `species_names`, the same text, the same SGB,
    the same species name. Either side may be written `g__X.s__X_y`, `s__X_y.t__SGB123`,
    `t__SGB123`, `X y` or as a lineage. `other_sgbs` gives SGBs that an other's name does not show.
    Different SGBs of one species never match, and neither does a name that fits several others.
    """
    index = _Index(others, other_sgbs or {})
    given = {} if species_names is None else _read_species_names(species_names, names)
    matches, matched_by, unmatched = {}, {}, {}
    for name in names:
        rule, found = index.find(given.get(name, name))
        if len(found) == 1:
            matches[name], matched_by[name] = found[0], "species_names" if name in given else rule
        elif found:
            unmatched[name] = f"matches {some(found)} in {source}; choose one with species_names"
        elif name in given:
            unmatched[name] = f"species_names maps it to {given[name]!r}, which is not in {source}"
        else:
            unmatched[name] = f"no match in {source}; if it has another name, give species_names"
    used = set(matches.values())
    return SpeciesMatch(matches, matched_by, unmatched, [o for o in others if o not in used])


def sgbs_in(text: str) -> set[str]:
    return set(_SGB.findall(text))


class _Index:
    def __init__(self, others: Iterable[str], extra_sgbs: Mapping[str, str]) -> None:
        self._sgbs = {other: sgbs_in(f"{other} {extra_sgbs.get(other, '')}") for other in others}
        self._by_sgb: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        for other, sgbs in self._sgbs.items():
            self._by_name.setdefault(_plain_name(other), []).append(other)
            for sgb in sgbs:
                self._by_sgb.setdefault(sgb, []).append(other)

    def find(self, name: str) -> tuple[str, list[str]]:
        """The rule that applies, and the others that it finds."""
        if name in self._sgbs:
            return "id", [name]
        sgbs = sgbs_in(name)
        if found := sorted({other for sgb in sgbs for other in self._by_sgb.get(sgb, ())}):
            return "SGB", [other for other in found if _STRAIN.search(other)] or found
        plain = _plain_name(name)
        namesakes = self._by_name.get(plain, []) if plain else []
        found = [other for other in namesakes if not (sgbs and self._sgbs[other])]
        return "name", [other for other in found if not _STRAIN.search(other)] or found


def _plain_name(name: str) -> str:
    """The species alone, without ranks, case or punctuation. Empty for a bare `t__SGB123`."""
    species = _SPECIES.split(_STRAIN.split(name)[0])[-1]
    return "_".join(re.findall(r"[^\W_]+", species.casefold()))


def _read_species_names(species_names: pd.DataFrame, names: Sequence[str]) -> dict[str, str]:
    """Its ids may be written in any form that `match_species` knows, and name absent species."""
    if species_names.shape[1] != 1:
        raise ValueError(
            "species_names needs the table's species as ids and one column with their other "
            f"names, but it has {species_names.shape[1]} columns."
        )
    column = species_names.iloc[:, 0].dropna().astype(str)
    index = _Index(column.index, {})
    found = {name: index.find(name)[1] for name in names}
    given = {name: column[ids[0]] for name, ids in found.items() if len(ids) == 1}
    if len(column) and not given:
        raise ValueError(
            f"No id of species_names is a species of the table; its first is {column.index[0]!r}. "
            "The table's names are the ids, and the other names the column. "
            f"{nearest_names(column.index[0], names)}"
        )
    return given
