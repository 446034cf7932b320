"""Cutting a line into cells, and what a cell's text can mean."""

import csv
import re

NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "nan", "none", "null"})
MARKS = frozenset({"", ".", "-", "–", "—"})
PRESENCE_WORDS = {
    **dict.fromkeys(("true", "yes", "present"), 1.0),
    **dict.fromkeys(("false", "no", "absent"), 0.0),
}
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?", re.ASCII)


def split(line: str, separator: str) -> list[str]:
    """A line's cells. Line by line, so that a stray quote cannot swallow the rows below it."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        lines = [with_doubled_quotes(line)]
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"Cannot split the line that starts {line[:40]!r}: {error}.") from None
    return [cell.strip() for cell in cells]


def with_doubled_quotes(line: str) -> str:
    """R's `write.table` puts a backslash before a quote in a cell, where CSV doubles it."""
    if '\\"' not in line or not line.startswith('"'):
        return line
    return re.sub(r'\\"(?!\t|$)', '""', line)


def is_blank(line: str) -> bool:
    return not line.lstrip(' \t;,"')


def is_given(cell: str) -> bool:
    return bool(cell) and cell.lower() not in MISSING_WORDS


def is_value(cell: str) -> bool:
    """Whether it is a number, with either decimal mark, or a word for presence or absence."""
    return bool(NUMBER.fullmatch(cell.replace(",", "."))) or cell.lower() in PRESENCE_WORDS


def counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def are_names(cells: list[str]) -> bool:
    """Whether they could be ids: text, with no gap and no repeat."""
    is_text = all(is_given(cell) and cell not in MARKS and not is_value(cell) for cell in cells)
    return is_text and len(set(cells)) == len(cells)


def has_decimal_commas(cells: list[str]) -> bool:
    """Whether these are numbers, one of them with a comma that cannot mark thousands."""
    given = list(filter(is_given, cells))
    return all(map(_DECIMAL_COMMA.fullmatch, given)) and any(
        "," in cell and not THOUSANDS.fullmatch(cell) for cell in given
    )
