"""What a long run says while it works."""

import time
from itertools import count

from numba.core import event

from q2_strain.runtime.terminal import say, tell

SECONDS_BETWEEN_REPORTS = 5


class Progress:
    def __init__(self, total: int) -> None:
        self._total, self._done, self._reported = total, count(1), time.monotonic()

    def advance(self) -> None:
        done = next(self._done)
        is_due = time.monotonic() - self._reported > SECONDS_BETWEEN_REPORTS
        if self._total > 1 and (is_due or done == self._total):
            self._reported = time.monotonic()
            say(f"{done:,} of {self._total:,} species done")


class _CompileNotice(event.Listener):
    _said = False

    def on_start(self, started: event.Event) -> None:
        if not self._said and started.data["dispatcher"].__module__.startswith("q2_strain"):
            self._said = True
            tell("q2-strain is compiling for this machine, which happens once for each model.")

    def on_end(self, _: event.Event) -> None:
        """Nothing to add."""


def announce_compiling() -> None:
    event.register("numba:compile", _CompileNotice())
