"""What a process is doing, as bars for a terminal or as one line for a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

_BAR_WIDTH = 20


@dataclass(eq=False)
class Step:
    description: str
    #: A loop's items. Other work has no count.
    done: int | None = None
    total: int | None = None
    since: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since

    @property
    def clock(self) -> str:
        return str(timedelta(seconds=int(self.seconds)))

    def __str__(self) -> str:
        if self.done is None:
            return self.description
        return f"{self.description} {self.done}/{'?' if self.total is None else self.total}"


class Activity:
    """The work only edits these lists, which costs a timed fit nothing. Other threads read them."""

    def __init__(self) -> None:
        self.whole = Step("working")
        self.steps: list[Step] = []
        #: Phases of compilation nest, and the outermost stands for all.
        self.compilations: list[Step] = []

    def __str__(self) -> str:
        return "; ".join(map(str, self.steps + self.compilations[:1] or [self.whole]))

    def __rich__(self) -> Table:
        rows = Table.grid(Column(no_wrap=True), Column(), Column(), padding=(0, 1))
        for step in self.steps + self.compilations[:1] or [self.whole]:
            bar = ProgressBar(step.total, step.done or 0, _BAR_WIDTH) if step.total else ""
            rows.add_row(step.clock, Text(str(step)), bar)
        return rows


@contextmanager
def repeating(action: Callable[[], object], wait: Callable[[], float]) -> Iterator[None]:
    """While the block runs, another thread waits so many seconds and acts, again and again."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(wait()):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
