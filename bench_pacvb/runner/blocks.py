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
    repeats: int = 1

    def runs(self) -> Iterator[tuple[Method, int]]:
        """Each method with the number of its repeat. Baselines and probes run once."""
        for method in self.methods:
            for repeat in range(self.repeats if method.is_backend else 1):
                yield method, repeat

    @property
    def cell_count(self) -> int:
        on_a_seed = sum(self.repeats if method.is_backend else 1 for method in self.methods)
        return len(self.seeds) * on_a_seed


def budget_blocks(blocks: list[Block], seeds: list[int]) -> Iterator[Block]:
    """Where a case has a backend at several efforts: all of those, and VB to set them against."""
    cases: dict[str, tuple[Block, dict[str, Method]]] = {}
    for block in blocks:
        _, methods = cases.setdefault(block.case.title, (block, {}))
        methods |= {method.label: method for method in block.methods if method.is_backend}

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
            yield block._replace(methods=wanted, seeds=seeds, repeats=1)
