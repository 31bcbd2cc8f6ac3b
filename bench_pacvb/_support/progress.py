"""Long work names its stages and wraps its loops in `tracked`; the caller decides what shows."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.live import Live

from .activity import Activity, Step, repeating
from .context import holding

T = TypeVar("T")

# A log gets a line after a silence of this share of the time so far, within these limits.
_SILENT_SHARE, _LEAST_SILENCE, _MOST_SILENCE = 0.1, 10.0, 300.0
_RELAY_SECONDS = 2.0

_activity: ContextVar[Activity | None] = ContextVar("activity", default=None)
_screen: ContextVar["_Screen | None"] = ContextVar("screen", default=None)


def bearable_silence(seconds_so_far: float) -> float:
    return min(max(_SILENT_SHARE * seconds_so_far, _LEAST_SILENCE), _MOST_SILENCE)


class _Screen(ExitStack):
    """An activity on standard error: bars in a terminal, and otherwise lines between silences."""

    def __init__(self) -> None:
        super().__init__()
        self.activity, self._console = Activity(), Console(stderr=True)

    def show(self) -> None:
        """Until `close`."""
        if not (self._console.is_interactive or self._console.is_jupyter):
            whole = self.activity.whole
            self.enter_context(repeating(self._log, lambda: bearable_silence(whole.seconds)))
            return
        bars = Live(
            self.activity,
            console=self._console,
            refresh_per_second=2,  # drawing runs while fits are timed, so it is kept rare
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # or piped output would land on the terminal
        )
        self.enter_context(bars)

    def _log(self) -> None:
        with suppress(OSError):  # the log's reader has gone, and the work goes on
            print(f"[{self.activity.whole.clock}] {self.activity}", file=sys.stderr, flush=True)


@contextmanager
def steps_shown() -> Iterator[Activity]:
    """Show the stages and loops inside this block. It imports nothing slow."""
    if (outer := _screen.get()) is not None:
        yield outer.activity
        return
    with _Screen() as screen, holding(_screen, screen), holding(_activity, screen.activity):
        screen.show()
        yield screen.activity


@contextmanager
def progress_display() -> Iterator[None]:
    """Show the stages, loops and compilations inside this block, on standard error."""
    with steps_shown() as activity, _noting_compilation(activity):
        yield


@contextmanager
def progress_relayed(send: Callable[[str], None]) -> Iterator[None]:
    """Every few seconds, tell another process what this block is doing."""
    with (
        holding(_activity, Activity()) as activity,
        _noting_compilation(activity),
        repeating(lambda: send(str(activity)), lambda: _RELAY_SECONDS),
    ):
        yield


def _noting_compilation(activity: Activity) -> AbstractContextManager[None]:
    with stage("importing"):
        from .compilation_events import on_compilation

    def started(phase: str) -> None:
        activity.compilations.append(Step("compiling"))

    def ended(phase: str) -> None:
        del activity.compilations[-1:]

    return on_compilation(started, ended)


@contextmanager
def display_paused() -> Iterator[None]:
    """Clear the bars, so that the block can print to either stream."""
    if (screen := _screen.get()) is None:
        yield
        return
    screen.close()
    with holding(_screen, None):
        yield
    screen.show()


@contextmanager
def stage(description: str) -> Iterator[Step]:
    """Name the work of a block, for any display that is open."""
    activity, step = _activity.get(), Step(description)
    steps = [] if activity is None else activity.steps
    steps.append(step)
    try:
        yield step
    finally:
        steps.remove(step)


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
    if _activity.get() is None:
        yield from items
        return
    with stage(description) as step:
        step.done, step.total = 0, len(items) if isinstance(items, Sized) else None
        for item in items:
            yield item
            step.done += 1


def untracked() -> AbstractContextManager[None]:
    """Hide the loops inside a step that is itself repeated thousands of times."""
    return holding(_activity, None)
