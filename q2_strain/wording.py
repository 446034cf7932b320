"""Phrases that error messages share."""

import difflib
from collections.abc import Iterable

NO_ZEROS = (
    "The table has no zeros, so every gene counts as present in every sample. If a pseudocount "
    "was added, or zeros were replaced, import the table as it was before."
)


def some(values: Iterable[object], most: int = 4, *, quote: bool = True) -> str:
    """The first few values, and how many more there are."""
    texts = [repr(str(value)) if quote else str(value) for value in values]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def nearest_names(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the names a user may have meant."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    if near:
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in near)}?"
    return f"There are: {some(by_folded.values(), 8)}."
