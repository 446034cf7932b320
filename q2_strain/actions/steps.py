"""How a pipeline runs other actions: announced, resumable, and apart from other runs."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qiime2.sdk.proxy import Proxy

from q2_strain.actions.recycling import own_recycle_pool
from q2_strain.runtime.full_disk import explain_full_disk
from q2_strain.runtime.terminal import say


@contextmanager
def pipeline_steps(ctx: Any) -> Iterator[Callable[..., Callable]]:
    """Gives `action(name, note="")`, which gets one of our actions. The block waits for them."""
    ctx = _safe_to_ship(ctx)
    queued: list[tuple[str, Proxy]] = []

    def action(name: str, note: str = "") -> Callable:
        label = f"{name.replace('_', '-')} {note}".strip()

        def run(*arguments: Any, **options: Any) -> Any:
            say(f"Starting {label}")
            results = ctx.get_action("strain", name)(*arguments, **options)
            if isinstance(results, Proxy):
                queued.append((label, results))
            return results

        return run

    with explain_full_disk(), own_recycle_pool(ctx.cache):
        yield action
        for label, results in queued:
            results[0].result()
            say(f"Finished {label}")


def _safe_to_ship(ctx: Any) -> Any:
    """QIIME 2 2024.5 sends workers the pipeline's scope, whose copy deletes its provenance when
    it is collected. They have no use for it.
    """
    if hasattr(ctx, "_scope") and ctx.parallel:
        ctx = copy.copy(ctx)
        ctx._scope = None
    return ctx
