"""Notices that must reach the user even where the CLI hides a plugin's output."""

import os
import sys

# The CLI loads plugins first, and only then points stderr at its log.
_FIRST_STDERR = os.dup(2)


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
    if not os.path.sameopenfile(2, _FIRST_STDERR):
        os.write(_FIRST_STDERR, f"{text}\n".encode())
