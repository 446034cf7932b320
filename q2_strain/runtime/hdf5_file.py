"""Writing an HDF5 file on a disk that may fill.

After a failed write HDF5 cannot close its file, and later crashes the process. So it is never told
of one: the bytes wait in memory until the file is closed, and the error is raised from Python.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import h5py

from q2_strain.runtime.full_disk import explain_full_disk


@contextmanager
def new_hdf5(
    path: str | os.PathLike[str], **options: Any
) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """The file, and a check for failed writes. Call that now and then, to bound the memory."""
    with explain_full_disk(), _PatientFile(path, "w+") as raw:
        try:
            with h5py.File(raw, "w", **options) as file:
                yield file, raw.check
            raw.check()
        except BaseException:
            os.truncate(path, 0)  # which leaves room to report the error
            raise


class _PatientFile(io.FileIO):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def check(self) -> None:
        if self._error:
            raise self._error

    def write(self, data: Any) -> int:
        start, rest = self.tell(), memoryview(data)
        stop = start + len(rest)
        try:
            while rest and not self._error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = error.with_traceback(None)  # whose frame would hold HDF5's buffer
        if rest:
            self._unwritten.append((stop - len(rest), bytes(rest)))
            self.seek(stop)
        return stop - start

    def readinto(self, buffer: Any) -> int:
        start, target = self.tell(), memoryview(buffer)
        read = super().readinto(target) or 0
        target[read:] = bytes(len(target) - read)
        for offset, data in self._unwritten:
            first, last = max(start, offset), min(start + len(target), offset + len(data))
            if first < last:
                target[first - start : last - start] = data[first - offset : last - offset]
        return len(target)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = self._error or error
            return size or 0
