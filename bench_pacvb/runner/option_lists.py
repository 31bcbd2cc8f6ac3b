"""A list among a case's options: several values of that option, or one value that is a list."""

import copy
import inspect
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from enum import Enum, auto
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from .._support.constants import is_bundled
from ..core.problem import PROBLEMS
from ..core.registry import Registry
from ..data.dataset import DATASETS
from ..losses.base import LOSSES
from ..models.base import MODELS
from ..models.kernel import Kernel
from ..priors.base import PRIORS
from .cell import Case
from .size import check_cell_count

_PARTS: dict[str, Registry[Any]] = {"loss": LOSSES, "model": MODELS, "prior": PRIORS}
# Any other option of ours that is annotated with Any is an array.
_SINGLE_THOUGH_ANY = (*_PARTS, "class_weight")
_SINGLE_TYPES = (int, float, str, NoneType, PurePath, Mapping)


class _Takes(Enum):
    ONE = auto()
    LIST = auto()
    #: Its default is a number or a text, but code that broadcasts would take a list too.
    PROBABLY_ONE = auto()
    UNKNOWN = auto()


class _Listed(NamedTuple):
    #: Such as ("options", "loss", "delta").
    path: tuple[str, ...]
    values: list[Any]
    takes: _Takes


def combinations(
    case: Case, can_be_built: Callable[[Case], bool], cells_each: int, only: Collection[str] = ()
) -> list[Case]:
    """The cases that this one stands for. `only` keeps to the `options` of those names."""
    for name in _PARTS:
        if (not only or name in only) and _hides_lists(case.options.get(name)):
            cases: list[Case] = []
            for part in case.options[name]:
                one = case.model_copy(update={"options": case.options | {name: part}})
                cases += combinations(one, can_be_built, cells_each, only)
                check_cell_count(cells_each * len(cases))
            return cases
    lists = [
        each
        for each in _lists(case)
        if not only or (each.path[0] == "options" and each.path[1] in only)
    ]
    axes = [each for each in lists if each.takes in (_Takes.ONE, _Takes.PROBABLY_ONE)]
    for each in axes:
        if not each.values:
            raise ValueError(f"{'.'.join(each.path)} is an empty list, which leaves no case")

    def builds_with(chosen: list[_Listed]) -> bool:
        return can_be_built(_with_values(case, chosen, [each.values[0] for each in chosen]))

    unknown = [each for each in lists if each.takes is _Takes.UNKNOWN and each.values]
    axes += _needed_axes(unknown, lambda more: builds_with([*axes, *more]))
    for each in axes:
        if each.takes is _Takes.PROBABLY_ONE and builds_with([a for a in axes if a is not each]):
            raise _ambiguity([each], "works as one value, though the option's default is no list")
    check_cell_count(cells_each * math.prod(len(each.values) for each in axes))
    grid = itertools.product(*(each.values for each in axes))
    return [_with_values(case, axes, values) for values in grid]


def _hides_lists(parts: object) -> bool:
    """True of several losses, models or priors, if one has a list among its settings."""
    tables = [each for each in parts if isinstance(each, dict)] if isinstance(parts, list) else []
    return any(isinstance(value, list) for table in tables for value in table.values())


def _needed_axes(unknown: list[_Listed], builds: Callable[[list[_Listed]], bool]) -> list[_Listed]:
    """The fewest lists that must be taken apart for the case to be built."""
    for count in range(len(unknown) + 1) if unknown else ():
        working = list(filter(builds, map(list, itertools.combinations(unknown, count))))
        if len(working) > 1:
            raise _ambiguity(unknown, "can be read in several ways")
        if working:
            return working[0]
    return []  # building the case as it is written names its fault


def _ambiguity(lists: list[_Listed], why: str) -> ValueError:
    names = " and ".join(".".join(each.path) for each in lists)
    return ValueError(
        f"the list in {names} {why}. Annotate the option in its plug-in: with a type such as "
        "float for a case of each value, or with list to be given the whole list"
    )


def _with_values(case: Case, axes: list[_Listed], values: Any) -> Case:
    tables = copy.deepcopy({"options": case.options, "data_options": case.data_options})
    for each, value in zip(axes, values, strict=True):
        table = tables
        for key in each.path[:-1]:
            table = table[key]
        table[each.path[-1]] = value
    return case.model_copy(update=tables)


def _lists(case: Case) -> Iterator[_Listed]:
    if any(isinstance(value, list) for value in case.data_options.values()):
        yield from _lists_in(("data_options",), case.data_options, _loader(case.data))
    yield from _lists_in(("options",), case.options, PROBLEMS.get(case.problem))
    for name, parts in _PARTS.items():
        choice = case.options.get(name)
        if isinstance(choice, dict) and choice.get("name") in parts.names():
            yield from _lists_in(("options", name), choice, parts.get(choice["name"]))


def _loader(data: str) -> Callable[..., Any]:
    if data in DATASETS.names():
        return DATASETS.get(data)
    from ..data.reading.reading import Reading  # its readers are slow to import

    return Reading


def _lists_in(path: tuple[str, ...], table: dict[str, Any], taker: Any) -> Iterator[_Listed]:
    for name, values in table.items():
        if isinstance(values, list):
            yield _Listed((*path, name), values, _takes(taker, name, values))


def _takes(taker: Any, name: str, values: list[Any]) -> _Takes:
    try:
        parameter = inspect.signature(taker, eval_str=True).parameters.get(name)
    except NameError:  # an annotation names what is imported only for type checkers
        parameter = inspect.signature(taker).parameters.get(name)
    if parameter is None:
        return _Takes.UNKNOWN
    declared = set(_declared(parameter.annotation))
    if declared == {_Takes.ONE}:
        return _Takes.ONE
    is_nested = bool(values) and all(isinstance(value, list) for value in values)
    if taker is Kernel and name == "centres":  # a table, or several counts
        return _Takes.LIST if is_nested else _Takes.ONE
    if _is_ours(taker):  # no other of ours takes a matrix, so a list of lists is several values
        is_single = name in _SINGLE_THOUGH_ANY or (is_nested and name != "ids")
        return _Takes.ONE if is_single else _Takes.LIST
    default = parameter.default
    if _Takes.LIST in declared or _Takes.LIST in _declared(type(default)):
        return _Takes.LIST
    if isinstance(default, int) and all(isinstance(value, int) for value in values):
        return _Takes.ONE  # a size or a flag. Tried as a shape, the list could fill the memory
    return _Takes.PROBABLY_ONE if isinstance(default, int | float | str) else _Takes.UNKNOWN


def _is_ours(taker: Any) -> bool:
    """A plug-in's class may inherit our constructor."""
    code = inspect.getattr_static(taker, "__init__")
    return any(is_bundled(each) for each in (taker, code) if hasattr(each, "__module__"))


def _declared(annotation: Any) -> Iterator[_Takes]:
    """For each member of a union."""
    kind = get_origin(annotation) or annotation
    if kind is Annotated:
        yield from _declared(get_args(annotation)[0])
    elif kind in (Union, UnionType):
        for member in get_args(annotation):
            yield from _declared(member)
    elif kind is Literal or (isinstance(kind, type) and issubclass(kind, _SINGLE_TYPES)):
        yield _Takes.ONE
    else:
        is_list = isinstance(kind, type) and issubclass(kind, Iterable)
        yield _Takes.LIST if is_list else _Takes.UNKNOWN
