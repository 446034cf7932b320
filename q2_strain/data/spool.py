"""Each species' own files of a result, which wait on disk so that none is held in memory."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

Attachments = dict[str, Callable[[Path], object]]  # writers, by their files' paths in a result


def species_file(folder: Path, species: str, suffix: str) -> Path:
    """The species' file, whatever characters its name holds."""
    return folder / f"{quote(species, safe='')}{suffix}"


def attachments_in(folder: Path, copy: Callable = shutil.copyfile) -> Attachments:
    return {path.relative_to(folder).as_posix(): partial(copy, path) for path in folder.glob("*/*")}


class Spool:
    def __init__(self) -> None:
        self._waiting = tempfile.TemporaryDirectory()

    def path(self, folder: str, species: str, suffix: str) -> Path:
        Path(self._waiting.name, folder).mkdir(exist_ok=True)
        return species_file(Path(self._waiting.name, folder), species, suffix)

    def attachments(self) -> Attachments:
        return attachments_in(Path(self._waiting.name), self._copy)

    def _copy(self, source: Path, destination: Path) -> None:
        """A method, so that the writers keep the spool alive."""
        shutil.copyfile(source, destination)
