"""Progress bars. Backends wrap their long loops in `tracked`; the caller decides what shows."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from .context import holding

T = TypeVar("T")

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Show the loops that are `tracked` inside this block, on standard error."""
    if (outer := _display.get()) is not None:
        yield outer
        return
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        # Drawing runs while fits are timed, so it is kept rare.
        refresh_per_second=2,
        transient=True,
    )
    with holding(_display, display), display:
        yield display


def tracked(items: Iterable[T], description: str) -> Iterator[T]:
    """Show a loop's progress, if the caller of the fit has asked for that.

    Parameters
    ----------
    items
        What the loop goes through.
    description
        The label of its bar.

    Returns
    -------
    iterator
        The same items.

    Examples
    --------
    >>> sum(bp.extend.tracked(range(4), "draws"))
    6
    """
    display = _display.get()
    if display is None:
        yield from items
        return
    total = len(items) if isinstance(items, Sized) else None
    # Adding a task redraws at once, which would add a millisecond to a fit that takes five.
    display.disable = True
    task = display.add_task(description, total=total)
    display.disable = False
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.remove_task(task)


def untracked() -> AbstractContextManager[None]:
    """Hide the loops inside a step that is itself repeated thousands of times."""
    return holding(_display, None)
