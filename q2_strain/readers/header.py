"""Finding the separator and the header among a file's first lines."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from q2_strain.readers.cells import is_given, is_value, split
from q2_strain.readers.files import Line
from q2_strain.readers.headings import is_unnamed, names_ids

_SEPARATORS = "\t;,"
_MOST_TITLE_LINES = 8
_QUOTED = re.compile(r'"(?:\\"(?!\t|$)|[^"])*"')
# What ids of one kind share: a rank, the letters before a number, or the form of a gene symbol.
_ID_FORM = re.compile(r"([a-z]__).*|(\D+)\d.*|()\d+|[a-z]{3}[A-Z][\d_]*")


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    line: int
    preamble: list[list[str]]  # the cells of the titles and comments above
    first_rows: list[list[str]]


def find_header(head: list[Line], first_column: Sequence[str]) -> Header:
    """The line that starts with one of `first_column`, if any does.

    Else it is the first line that is neither a title nor a comment.
    """
    bare = [_QUOTED.sub("x", line) for _, line in head]
    separator = _find_separator(bare)
    cells = [split(line, separator) for _, line in head]
    rows = [_without_padding(row) for row in cells]
    wide = [i for i, row in enumerate(rows) if len(row) > 1]
    if not wide:
        raise ValueError(
            "No line has two columns. Separate the columns with tabs, commas or semicolons."
        )
    named = [i for i in wide if rows[i][0].lower() in first_column]
    typical_width = Counter(len(rows[i]) for i in reversed(wide)).most_common(1)[0][0]
    uncommented = [
        i for i in wide if not (rows[i][0].startswith("#") and 2 * len(rows[i]) < typical_width)
    ]
    prose = [separator + " " in line for line in bare]
    at = named[0] if named else _below_titles(uncommented, rows, prose)
    # Above row names and one column, R's header is one cell, as a title is.
    lone_heading = at > 0 and len(rows[at - 1]) == 1 and not rows[at - 1][0].startswith("#")
    if lone_heading and len(rows[at]) == 2 and rows[at][0] and not names_ids(rows[at][0]):
        is_quoted = len(cells[at - 1]) == 1 and head[at - 1][1][0] == head[at][1][0] == '"'
        at -= is_quoted or _is_row_of_pairs(rows[at], rows[at + 1 :])
    names = rows[at]
    if _lacks_first_heading(names, len(cells[at]), cells[at + 1 :]):
        names = ["", *names]
    return Header(separator, names, head[at][0], rows[:at], cells[at + 1 :])


def is_an_id(cell: str, ids: Sequence[str]) -> bool:
    """Whether what stands over a column of ids is one more of them, and no heading."""
    form = _ID_FORM.fullmatch(cell)
    if not form or is_unnamed(cell) or names_ids(cell) or re.search(r"(?i)[\W_](id|name)$", cell):
        return False
    if all(re.match(re.escape(cell) + r"[\W_]", id_) for id_ in ids):  # as `UniRef90` is
        return False
    forms = [other.groups() for other in map(_ID_FORM.fullmatch, ids) if other]
    is_gene_symbol = form.lastindex is None
    return form.groups() in forms or (is_gene_symbol and ("group_",) in [f[1:2] for f in forms])


def _find_separator(bare: list[str]) -> str:
    separator = max(_SEPARATORS, key=lambda mark: (_agreement(bare, mark), _width(bare, mark)))
    # R's `write.table` separates by spaces unless it is told otherwise.
    spaced = len({line.count(" ") for line in bare[1:]}) == 1 and " " in bare[-1]
    return " " if spaced and not _agreement(bare, separator) else separator


def _agreement(lines: list[str], separator: str) -> int:
    """How many lines the separator cuts into the same number of cells."""
    widths = Counter(line.count(separator) for line in lines)
    del widths[0]
    # Tabs are never punctuation, so they count even where the rows are ragged.
    return widths.total() if separator == "\t" else max(widths.values(), default=0)


def _width(lines: list[str], separator: str) -> float:
    return math.inf if separator == "\t" else min(line.count(separator) for line in lines)


def _below_titles(candidates: list[int], rows: list[list[str]], prose: list[bool]) -> int:
    """A title may hold the separator. It takes two signs to pass over a line as one."""
    for count, at in enumerate(candidates[1:_MOST_TITLE_LINES], 1):
        above = candidates[:count]
        last = rows[above[-1]][0]
        if is_unnamed(last) or names_ids(last):
            break
        spare = len(rows[at]) - max(len(rows[i]) for i in above)
        is_prose = all(prose[i] for i in above) and not prose[at]
        headed = not rows[at][0] or names_ids(rows[at][0])
        if (is_prose or spare > 0) and headed or (is_prose and spare > 0):
            return at
        if (is_prose or spare > 1) and _names_values(rows[at], rows[at + 1 :]):
            return at
    return candidates[0]


def _names_values(row: list[str], below: list[list[str]]) -> bool:
    """Whether it is all words, and one of them stands over a column of numbers."""
    columns = list(zip(*below, strict=False))[1:]
    words = all(is_given(cell) and not is_value(cell) for cell in row[1:])
    return words and any(all(map(is_value, column)) for column in columns)


def _is_row_of_pairs(row: list[str], below: list[list[str]]) -> bool:
    is_data = is_value(row[1]) or not is_given(row[1]) or any(row[1:] == r[1:] for r in below)
    return is_data or is_an_id(row[0], [other[0] for other in below if other])


def _lacks_first_heading(names: list[str], written: int, below: list[list[str]]) -> bool:
    """Whether the header is one short, as R writes it above row names."""
    width = len(names)
    if not below or not names[0] or any(len(row) <= width for row in below):
        return False
    filled = [bool(row[width]) for row in below]
    if not (all(filled) or (any(filled) and written == width)):
        return False
    # Under a heading for ids, it could as well be the last heading that is missing.
    return not names_ids(names[0]) or all(row[0].isdigit() or row[0] == row[1] for row in below)


def _without_padding(cells: list[str]) -> list[str]:
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return cells[:width]
