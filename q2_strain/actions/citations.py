"""The works that actions cite."""

from qiime2.plugin import CitationRecord, Citations

_CITATIONS = Citations.load("citations.bib", package="q2_strain")


def cite(*keys: str) -> list[CitationRecord]:
    return [_CITATIONS[key] for key in keys]
