"""Matching the data's sample ids to the metadata's."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from q2_strain.tables.features import Texts
from q2_strain.wording import some


@dataclass(frozen=True)
class SampleMatch:
    """The shared samples, sorted by id so that no input's order matters."""

    ids: np.ndarray  # as the metadata spells them
    positions: np.ndarray  # in the data
    counts: dict[str, int]  # for a result's `samples`
    dropped: list[dict]  # for a result's `dropped`


def match_samples(
    data_ids: Texts,
    metadata_ids: Iterable[str],
    trim_pattern: str | None = None,
    source: str = "the table",
) -> SampleMatch:
    """Intersect the ids. Near misses are refused: dropping them would lose samples unnoticed."""
    position = trim_ids(data_ids, trim_pattern, source)
    known = set(metadata_ids)
    shared = sorted(known.intersection(position))
    data_only = sorted(position.keys() - known)
    metadata_only = sorted(known.difference(position))

    near_miss = _near_miss(data_only, metadata_only, trim_pattern, source, strict=bool(shared))
    if not shared:
        if source == "the table" and not near_miss:
            near_miss = (
                "If the table is the wrong way round, head its file's first column 'sample_id' "
                "where the rows are samples, or 'Gene' where they are genes, and import it again."
            )
        raise ValueError(
            f"No id in {source} is in the metadata. There are {some(data_only)} in {source}, "
            f"and {some(metadata_only)} in the metadata. {near_miss}".strip()
        )
    if near_miss:
        raise ValueError(
            f"Only {len(shared):,} of the {len(position):,} ids in {source} are in the metadata. "
            f"{near_miss} If they are other samples, remove them from the metadata."
        )
    unmatched = {
        f"in {source} but not in the metadata": len(data_only),
        lacking_from(source): len(metadata_only),
    }
    return SampleMatch(
        ids=np.array(shared, dtype=object),
        positions=np.array([position[id_] for id_ in shared]),
        counts={"data": len(position), "metadata": len(known), "matched": len(shared)},
        dropped=[
            {"what": "samples", "count": count, "reason": reason}
            for reason, count in unmatched.items()
            if count
        ],
    )


def lacking_from(source: str) -> str:
    """The reason given for samples that only the metadata has."""
    return f"in the metadata but not in {source}"


def trim_ids(ids: Texts, trim_pattern: str | None, source: str) -> dict[str, int]:
    """Each trimmed id with its position, in order."""
    try:
        pattern = re.compile(trim_pattern or "")
    except re.error as error:
        raise ValueError(
            f"trim_pattern {trim_pattern!r} is not a regular expression: {error}."
        ) from None
    position: dict[str, int] = {}
    for index, id_ in enumerate(ids):
        trimmed = pattern.sub("", id_) if trim_pattern else id_
        if position.setdefault(trimmed, index) != index:
            raise ValueError(
                f"{ids[position[trimmed]]!r} and {id_!r} in {source} both become {trimmed!r} "
                f"under trim_pattern {trim_pattern!r}. Remove one, or narrow the pattern."
            )
    return position


def _near_miss(
    data_only: list[str], metadata_only: list[str], trimmed: str | None, source: str, strict: bool
) -> str:
    """Sentences on how the unmatched ids would match, if they would."""
    if not data_only or not metadata_only:
        return ""
    affixes, example = _affixes(data_only, set(metadata_only), strict)
    if affixes:
        common = [affix for affix, _ in affixes.most_common(5)]
        pattern = "|".join(([trimmed] if trimmed else []) + [_as_pattern(*a) for a in common])
        return (
            f"In {source}, {affixes.total():,} are a metadata id plus "
            f"{some(text for _, text in common)}, such as {example!r}. "
            f"Set trim_pattern to '{pattern}'."
        )
    affixes, example = _affixes(metadata_only, set(data_only), strict)
    if affixes:
        return (
            f"In the metadata, {affixes.total():,} are an id in {source} plus "
            f"{some(text for _, text in affixes)}, such as {example!r}. Remove that from them."
        )
    spelled = {_loosely(id_): id_ for id_ in metadata_only}
    pairs = [(id_, spelled[_loosely(id_)]) for id_ in data_only if _loosely(id_) in spelled]
    if pairs:
        return (
            f"In {source}, {len(pairs):,} differ from a metadata id only in case or punctuation, "
            f"or by a leading X or zeros, such as {pairs[0][0]!r} and {pairs[0][1]!r}. Spell them "
            "alike. R changes ids so unless it reads with check.names = FALSE, and spreadsheets "
            "drop zeros."
        )
    return ""


def _affixes(longer: list[str], stems: set[str], strict: bool) -> tuple[Counter, str]:
    """The prefixes and suffixes that turn stems into longer ids, and one such id."""
    found: Counter[tuple[str, str]] = Counter()
    example, sizes = "", sorted({len(stem) for stem in stems if stem}, reverse=True)
    for id_ in longer:
        for size in (size for size in sizes if size < len(id_)):
            suffix, prefix = id_[size:], id_[:-size]
            if id_[:size] in stems and _is_seam(suffix[0], id_[size - 1], strict):
                found["suffix", suffix] += 1
            elif id_[-size:] in stems and _is_seam(prefix[-1], id_[-size], strict):
                found["prefix", prefix] += 1
            else:
                continue
            example = example or id_
            break
    return found, example


def _is_seam(affix_end: str, stem_end: str, strict: bool) -> bool:
    """`S10` is no near miss of `S1`. Once some ids match, only punctuation marks a seam."""
    if not affix_end.isalnum():
        return True
    # R puts an X before a column name that starts with a digit.
    if strict:
        return affix_end == "X" and stem_end.isdigit()
    return not (affix_end.isdigit() and stem_end.isdigit())


def _as_pattern(side: str, text: str) -> str:
    return f"{re.escape(text)}$" if side == "suffix" else f"^{re.escape(text)}"


def _loosely(id_: str) -> str:
    """What is left of an id whether or not R or a spreadsheet has saved it."""
    id_ = re.sub(r"[\W_]", "_", re.sub(r"^X(?=[\d\W_])", "", id_)).casefold()
    return id_.lstrip("0") if id_.isdigit() else id_
