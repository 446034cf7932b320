"""Phrases that error messages share."""

import difflib
from collections.abc import Iterable


def some(values: Iterable[object], most: int = 4) -> str:
    """The first few values, quoted, and how many more there are."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def nearest_names(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the names a user may have meant."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    if near:
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in near)}?"
    return f"There are: {some(by_folded.values(), 8)}."
