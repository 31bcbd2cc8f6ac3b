"""What models, losses and priors share: each is named, built and saved by its settings."""

from collections.abc import Mapping
from typing import Any, TypeVar

from .._support import checks
from .._support.tracing import Traceable
from .registry import Registry, subclass_of

P = TypeVar("P", bound="Part")


class Part(Traceable):
    """Its floats and arrays are traced, so that new values of them compile nothing."""

    def settings(self) -> dict[str, Any]:
        """The keywords that build this part again. By default, its attributes of those names."""
        return {name: getattr(self, name) for name in _keywords(type(self))}

    def _as_named(self) -> Any:
        """The part whose name and settings stand for this one."""
        return self

    def _missing(self, method: str, needed_by: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} defines no {method}, which {needed_by}.")


class Parts(Registry[type[P]]):
    """The registered subclasses of one kind of part."""

    def __init__(self, kind: str, group: str, base: type[P]) -> None:
        super().__init__(kind, group, subclass_of(base, f"extend.{base.__name__}"))
        self._base = base

    def build(self, choice: P | str | Mapping[str, Any], **context: Any) -> P:
        """From a name, or from {"name": ..., setting: ...}. An instance is kept as it is.

        `context` is what the problem knows. A part gets the items that its constructor names.
        """
        if isinstance(choice, self._base):
            return choice
        if not isinstance(choice, str | Mapping):
            raise ValueError(
                f"The {self.kind} must be one name, or an instance of a subclass of "
                f"bench_pacvb.extend.{self._base.__name__}, not {choice!r}."
            )
        settings: dict[str, Any] = dict(choice) if isinstance(choice, Mapping) else {"name": choice}
        name = settings.pop("name", None)
        kind = self.get(name)
        checks.known_keywords(f"{name} {self.kind} setting", settings, kind)
        known = {key: value for key, value in context.items() if key in _keywords(kind)}
        return kind(**known | settings)

    def keywords(self, name: Any) -> tuple[str, ...]:
        return _keywords(self.get(name))

    def described(self, part: P) -> dict[str, Any]:
        """What `build` turns into an equal part. It raises ValueError for one with no name."""
        named = part._as_named()
        return {"name": self.name_of(type(named)), **named.settings()}


def _keywords(kind: type) -> tuple[str, ...]:
    return checks.class_keywords(kind, 0) or ()
