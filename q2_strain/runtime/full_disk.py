"""One error for a full disk, whichever write meets it."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class FullDiskError(OSError):
    """There was no room for a working file."""


@contextmanager
def explain_full_disk() -> Iterator[None]:
    """Also a decorator."""
    try:
        yield
    except OSError as error:
        # shutil's errors keep only the text of their causes.
        code = next((code for code in _NO_ROOM if f"[Errno {code}]" in str(error)), None)
        if code is None:
            raise
        raise FullDiskError(
            f"There is no room for working files ({os.strerror(code)}). They go to the temporary "
            f"folder, {tempfile.gettempdir()}, and to the cache if --use-cache names one. Free "
            "some space there, or set TMPDIR to a folder on a larger disk."
        ) from None
