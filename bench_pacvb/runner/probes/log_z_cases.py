"""The cases of the speed suite on which `smc` races other libraries to log Z."""

from ...core.problem import Problem
from ..cell import Case
from ..splitting import split_cell
from ..suite import Suite, load_suite

#: The kind of problem that each stands for, by the name of its data.
KINDS = {
    "breast": "two-class linear",
    "credit": "two-class linear",
    "dna": "two-class linear",
    "spect": "ranking",
    "communities": "sparse regression",
    "glass": "many classes",
    "digits": "a matrix",
}
PEERS = ("smc-blackjax", "smc-waste-free", "smc-particles", "dynesty")


def _name(case: Case) -> str:
    return case.data_options.get("name", case.data)


def raced_suite(seeds: list[int]) -> Suite:
    """The part of the speed suite that has those cases and a peer, on the given seeds."""
    suite = load_suite("speed")
    tables = [
        table.model_copy(update={"seeds": seeds})
        for table in suite.cases
        if _name(table.members[0]) in KINDS
        and any(method.name in PEERS for method in table.backends or [])
    ]
    return suite.model_copy(update={"cases": tables})


def raced_problems() -> dict[str, Problem]:
    """Each trains on its leading rows, so that all its seeds have one problem."""
    cells = {_name(cell.case): (cell, data) for cell, data in raced_suite([0]).cells()}
    return {name: split_cell(*cell).train for name, cell in cells.items()}
