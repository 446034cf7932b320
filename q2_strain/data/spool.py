"""Each species' own files of a result, which wait on disk so that none is held in memory."""

import hashlib
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

Attachments = dict[str, Callable[[Path], object]]  # writers, by their files' paths in a result

LONGEST_NAME = 140  # some encrypted file systems take no more


def species_file(folder: Path, species: str, suffix: str) -> Path:
    """Where a stored result keeps the species' file, whatever characters its name holds."""
    name = _plain_name(species, suffix)
    marked = folder / _marked(name)
    return marked if marked.exists() else folder / name


def with_portable_names(attachments: Attachments) -> Attachments:
    """Rename the files that would be too long, be hidden, or clash where case is ignored."""
    uses = Counter(map(str.lower, attachments))

    def portable(path: PurePosixPath) -> str:
        is_safe = len(path.name) <= LONGEST_NAME and not path.name.startswith(".")
        keep = is_safe and uses[str(path).lower()] == 1
        return str(path if keep else path.with_name(_marked(path.name)))

    return {portable(PurePosixPath(path)): write for path, write in attachments.items()}


def _plain_name(species: str, suffix: str) -> str:
    return f"{quote(species, safe='')}{suffix}"


def _marked(name: str) -> str:
    stem, _, extension = name.rpartition(".")
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    return f"{stem.lstrip('.')[:100]}+{digest}.{extension}"


def attachments_in(folder: Path) -> Attachments:
    files = folder.glob("*/*")
    return {path.relative_to(folder).as_posix(): partial(shutil.copyfile, path) for path in files}


class Spool:
    def __init__(self) -> None:
        self._waiting = tempfile.TemporaryDirectory()
        self._files: dict[str, Path] = {}

    def path(self, folder: str, species: str, suffix: str) -> Path:
        unused = Path(self._waiting.name, uuid.uuid4().hex)
        return self._files.setdefault(f"{folder}/{_plain_name(species, suffix)}", unused)

    def attachments(self) -> Attachments:
        written = sorted(name for name, path in self._files.items() if path.exists())
        return {name: partial(self._copy, self._files[name]) for name in written}

    def _copy(self, source: Path, destination: Path) -> None:
        """A method, so that the writers keep the spool alive."""
        shutil.copyfile(source, destination)
