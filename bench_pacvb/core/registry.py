"""Names for backends, problems, bounds and other parts, from entry points and from decorators."""

import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from .._support import checks
from .._support.context import holding

T = TypeVar("T")

#: By the first word of their kinds, as labels have it.
REGISTRIES: dict[str, "Registry[Any]"] = {}
_all_entry_points = cache(entry_points)  # reading them takes longer than a small fit
_used: ContextVar[set[str] | None] = ContextVar("used", default=None)


def parts_used() -> AbstractContextManager[set[str]]:
    """Collect the label of every part that is asked for in this block, such as `backend:smc`."""
    return holding(_used, set())


class BrokenPlugin(ImportError):
    """An entry point that does not load."""


class Registry(Generic[T]):
    """Entry points are listed without being imported, and load on first use.

    `bundled` are registered from the start. No part may have a `reserved` name.
    """

    def __init__(
        self,
        kind: str,
        group: str,
        check: Callable[[Any], None],
        bundled: Mapping[str, T] | None = None,
        reserved: Collection[str] = (),
    ) -> None:
        self.kind = kind
        self._group = group
        self._check = check
        self._loaded: dict[str, T] = dict(bundled or {})
        self._taken = {*self._loaded, *reserved}
        REGISTRIES[kind.split()[0]] = self

    @cached_property
    def _installed(self) -> dict[str, list[EntryPoint]]:
        found: dict[str, list[EntryPoint]] = {}
        for point in _all_entry_points().select(group=self._group):
            if point.name in self._taken:
                reason = self._why_taken(point.name)
                warnings.warn(f"Ignoring {point.value}. {reason}", stacklevel=1)
            else:
                found.setdefault(point.name, []).append(point)
        return found

    def _why_taken(self, name: str) -> str:
        return f"The {self.kind} name {name!r} is taken by bench_pacvb."

    def names(self) -> list[str]:
        return sorted({*self._installed, *self._loaded})

    def is_installed(self, name: str) -> bool:
        return name in self._installed

    def is_loaded(self, name: str) -> bool:
        return isinstance(name, str) and name in self._loaded

    def label(self, name: str) -> str:
        return f"{self.kind.split()[0]}:{name}"

    def name_of(self, item: T) -> str:
        if not any(loaded is item for loaded in self._loaded.values()):
            with parts_used():  # to look among them is not to use them
                self.working()
        for name, loaded in self._loaded.items():
            if loaded is item:
                return name
        raise ValueError(f"{item!r} is not a registered {self.kind}.")

    def working(
        self, on_broken: Callable[[BrokenPlugin], None] = lambda error: None
    ) -> dict[str, T]:
        """All that load. A broken one is reported where it is asked for by name."""
        found = {}
        for name in self.names():
            try:
                found[name] = self.get(name)
            except BrokenPlugin as error:
                on_broken(error)
        return found

    def get(self, name: str) -> T:
        if not self.is_loaded(name):
            try:
                checks.known_name(self.kind, name, self.names())
            except ValueError as error:
                raise ValueError(f"{error} Import a plug-in first, or pass --plugin.") from None
            self._loaded[name] = self._load(name)
        if (used := _used.get()) is not None:
            used.add(self.label(name))
        return self._loaded[name]

    def _load(self, name: str) -> T:
        points = self._installed[name]
        sources = " and ".join(sorted({point.value for point in points}))
        try:
            if len({point.value for point in points}) > 1:
                raise ValueError("more than one package claims the name")
            item = points[0].load()
            self._check(item)
        except (Exception, SystemExit) as error:
            message = f"The {self.kind} {name!r} ({sources}) failed to load: {error}"
            raise BrokenPlugin(message) from error
        return item

    def decorator(self, name: str) -> Callable[[Any], Any]:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f'Give the {self.kind} a name, as in @register_...("mine").')
        if name in self._taken:
            raise ValueError(self._why_taken(name))

        def register(item: Any) -> Any:
            self._check(item)
            # The same module may register again: a notebook cell is rerun, or a package has both
            # the decorator and an entry point.
            owners = [point.module for point in self._installed.get(name, [])]
            if name in self._loaded:
                owners.append(self._loaded[name].__module__)
            for owner in owners:
                if owner.partition(".")[0] != item.__module__.partition(".")[0]:
                    raise ValueError(f"The {self.kind} name {name!r} is taken by {owner}.")
            self._loaded[name] = item
            return item

        return register


def subclass_of(base: type, public_name: str) -> Callable[[Any], None]:
    """The check of a registry of classes."""

    def check(item: Any) -> None:
        if not (isinstance(item, type) and issubclass(item, base)):
            raise TypeError(f"{item!r} must be a subclass of bench_pacvb.{public_name}.")

    return check
