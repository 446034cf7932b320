"""What a run says. The CLI shows a plugin's output only with --verbose."""

import contextlib
import os
import sys


def say(text: str) -> None:
    """Flushed, so that a log file shows it at once."""
    print(text, file=sys.stderr, flush=True)


def tell(text: str) -> None:
    """Say it, and also to someone who waits at a terminal from which it would be hidden."""
    say(text)
    if not os.isatty(2):
        with contextlib.suppress(OSError), open("/dev/tty", "w") as terminal:
            if os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
                print(text, file=terminal)
