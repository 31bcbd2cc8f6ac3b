"""A suite's cells before any data are loaded, and those that its budget seeds add."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..core.backend import BACKENDS
from .cell import Case, Method, digest


class Block(NamedTuple):
    """The cells of one case: these methods on these seeds. `key` names its table."""

    key: str
    case: Case
    methods: list[Method]
    seeds: list[int]


def budget_blocks(blocks: list[Block], seeds: list[int]) -> Iterator[Block]:
    """Where a case has a backend at several efforts: all of those, and VB to set them against."""
    cases: dict[str, tuple[Block, dict[str, Method]]] = {}
    for block in blocks:
        _, methods = cases.setdefault(block.case.title, (block, {}))
        fits = (each for each in block.methods if not (each.is_baseline or each.is_probe))
        methods |= {method.label: method for method in fits}

    def ladder(method: Method) -> str:
        return digest(method.chosen() | {"effort": None})

    for block, methods in cases.values():
        rungs = Counter(map(ladder, methods.values()))
        if max(rungs.values(), default=0) > 1:
            wanted = [
                method
                for method in methods.values()
                if rungs[ladder(method)] > 1 or BACKENDS.get(method.name).family == "VB"
            ]
            yield block._replace(methods=wanted, seeds=seeds)
