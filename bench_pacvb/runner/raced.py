"""The cases of the speed suite on which `smc` races other libraries to log Z."""

from ..core.problem import Problem
from .splitting import split_cell
from .suite import load_suite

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


def raced_problems() -> dict[str, Problem]:
    """Each trains on its leading rows, so that all its seeds have one problem."""
    suite = load_suite("speed")
    tables = [
        table.model_copy(update={"seeds": [0], "backends": table.backends[:1]})
        for table in suite.cases
        if table.backends and table.backends[0].name == "smc" and table.members[0].first_rows
    ]
    found: dict[str, Problem] = {}
    for cell, dataset in suite.model_copy(update={"cases": tables}).cells():
        name = cell.case.data_options.get("name", cell.case.data)
        if name in KINDS and name not in found:
            found[name] = split_cell(cell, dataset).train
    return found
