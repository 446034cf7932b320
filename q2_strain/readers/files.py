"""A file's text, whether it is plain, compressed or a workbook."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import filetype
import lz4.frame
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from q2_strain.runtime.encoding import encoding_of
from q2_strain.wording import some

MAX_LINE_CHARACTERS = 50_000_000
SAMPLE_BYTES = 1 << 22
TABLE_SUFFIX = r"(?:\.(?:tsv|txt|csv|rtab|biom|xlsx?|ods))?(?:\.(?:gz|bz2|xz|zip|lz4))?"
_WORKBOOKS = {"xlsx", "xlsm", "xlsb", "xls", "ods"}
_DAMAGE = (EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)

Line = tuple[int, str]
"""A line's number in its file, and its text."""


@dataclass(frozen=True)
class TextFile:
    """Text that can be read any number of times."""

    path: Path
    open_bytes: Callable[[], IO[bytes]]
    encoding: str

    @classmethod
    def holding(cls, path: Path, text: str) -> "TextFile":
        return cls(path, partial(io.BytesIO, text.encode()), "utf-8")

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with _as_value_error(), io.TextIOWrapper(self.open_bytes(), self.encoding) as text:
            yield text

    def lines(self) -> Iterator[Line]:
        """The lines, without their endings."""
        with self.open() as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise ValueError(f"Line {number} has over {len(line):,} characters.")
                if "\0" in line:
                    raise UnicodeError
                yield number, line.removesuffix("\n")


def open_text(path: Path, sample_bytes: int = SAMPLE_BYTES) -> TextFile:
    """The first `sample_bytes` decide the encoding."""
    kind = filetype.guess_extension(path)
    if kind in _WORKBOOKS or (kind == "zip" and path.suffix[1:].lower() in _WORKBOOKS):
        return TextFile.holding(path, _workbook_text(path))
    open_bytes = partial(_OPENERS.get(kind, open), path, "rb")
    with _as_value_error(), open_bytes() as file:
        return TextFile(path, open_bytes, encoding_of(file, sample_bytes))


def visible_files(folder: Path) -> list[Path]:
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not _is_hidden(path.relative_to(folder))
    )
    if not paths:
        raise ValueError("The folder has no files.")
    return paths


@contextmanager
def naming(file: object, advice: str = "") -> Iterator[None]:
    """Say which of a folder's files an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {file}: {error} {advice}".strip()) from None


def _is_hidden(path: PurePath) -> bool:
    """Also what macOS, Windows and an open Excel leave beside a user's files."""
    return any(
        part.startswith((".", "~$")) or part in ("__MACOSX", "Thumbs.db", "desktop.ini")
        for part in path.parts
    )


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        files = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        names = [name for name in files if not _is_hidden(PurePath(name))]
        if len(names) != 1:
            raise ValueError(
                f"The zip file holds {len(names)} files ({some(names)}), and must hold one table. "
                "Unpack it first."
            )
        return archive.open(names[0])


_OPENERS: dict[str, Callable[..., Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "lz4": lz4.frame.open,
    "zip": _open_zip,
}


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ValueError(
            "The file is not UTF-8 text. Save it as tab- or comma-separated text in UTF-8."
        ) from None
    except _DAMAGE as error:
        raise ValueError(
            f"The file is cut off or damaged ({error}). Copy or compress it again."
        ) from None


def _workbook_text(path: Path) -> str:
    """The one sheet that holds a table, as tab-separated text with the sheet's row numbers."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, shown) if sheet.width > 1]
    except CalamineError as error:
        raise ValueError(f"Cannot read the workbook ({error}). Save it again.") from None
    if len(sheets) != 1:
        raise ValueError(
            f"The workbook has {len(sheets)} sheets with a table, among {some(shown)}. "
            "Save the one that you mean in a file of its own."
        )
    text = io.StringIO()
    text.write("\n" * (sheets[0].start or (0, 0))[0])
    rows = ([_cell_text(cell) for cell in row] for row in sheets[0].to_python())
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    # A workbook has no integers, and the id 7 must not become 7.0.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
