"""Cells that say whether a genome has a gene. Each is recognised, or refused with its place."""

import math
import re
from dataclasses import dataclass, field

from q2_strain.readers.cells import MARKS, NUMBER, PRESENCE_WORDS
from q2_strain.readers.matrix import abundance, place

_BETWEEN_TAGS = re.compile(r'[\s;,:()"]+')
_TAG = re.compile(r"(?!#)(?=\D*\d)[\w.|#~+=@/-]+")
_ZERO, _MARK, _FRACTION = "zero", "mark", "fraction"

Cell = tuple[int, str, str, str]
"""A cell's line, row, column and text."""


def is_tags(cell: str) -> bool:
    """Whether it is one or more locus tags: words that each hold a digit."""
    if _TAG.fullmatch(cell):
        return cell.isdigit() or not NUMBER.fullmatch(cell)
    words = [word for word in _BETWEEN_TAGS.split(cell) if word]
    return bool(words) and all(map(_TAG.fullmatch, words))


@dataclass
class CellReader:
    """Reads the cells of one table, which must have one way to say that a gene is absent.

    Beside zeros, a dot or an empty cell could as well mean that nobody knows.
    """

    has_tags: bool
    is_presence: bool  # or else numbers may be abundances
    decimal_commas: bool
    _first: dict[str, Cell] = field(default_factory=dict)
    _known: dict[str, float] = field(default_factory=dict)

    def value(self, number: int, gene: str, genome: str, cell: str) -> float:
        value = self._known.get(cell)
        if value is not None:
            return value
        if self.has_tags and cell.strip("0") and is_tags(cell):
            return 1.0
        where = number, gene, genome, cell
        if cell in MARKS:
            self._note(_MARK, where)
            value = 0.0
        else:
            value = self._number(where)
            if not value or value % 1:
                self._note(_FRACTION if value else _ZERO, where)
        if not value % 1:
            self._known[cell] = value
        return value

    def finish(self) -> None:
        # Among dots, any number is a find, such as a percentage of identity.
        if self.is_presence and _FRACTION in self._first and _MARK not in self._first:
            raise self._fraction_error()

    def _number(self, where: Cell) -> float:
        word = PRESENCE_WORDS.get(where[3].lower(), math.nan)
        if not math.isnan(word):
            return word
        if self.has_tags and where[3] not in ("0", "0.0"):
            raise ValueError(
                f"{_holds(where)}, which is no locus tag. A genome's cell holds its tags, or is "
                "empty where it lacks the gene. If this column is no genome, remove it."
            )
        return abundance(*where, self.decimal_commas)

    def _note(self, kind: str, where: Cell) -> None:
        first = self._first
        first.setdefault(kind, where)
        rival = first.get(_ZERO) or (None if self.is_presence else first.get(_FRACTION))
        if _MARK in first and rival:
            raise ValueError(
                f"{_holds(first[_MARK])}, which could mean absent or unknown, since line "
                f"{rival[0]}, column {rival[2]!r}, holds {rival[3]!r}. Give the true value of each "
                "such cell, or remove its row or column."
            )
        if self.is_presence and _FRACTION in first and _ZERO in first:
            raise self._fraction_error()

    def _fraction_error(self) -> ValueError:
        return ValueError(
            f"{_holds(self._first[_FRACTION])}. A pangenome holds 0, 1 or a number of copies. "
            "Import abundances as StrainHumannFormat or StrainSpeciesFolderFormat, and MIDAS's "
            "copy numbers as StrainMidasFormat."
        )


def _holds(where: Cell) -> str:
    number, gene, genome, cell = where
    return f"{place(number, gene, genome)} " + (f"holds {cell[:40]!r}" if cell else "is empty")
