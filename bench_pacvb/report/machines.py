"""Scores pool across machines, and timings never do."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase

import pandas as pd

from ..runner.record import Record

#: In place of a letter, for scores that come with no timings.
REFERENCE_RUN = "reference run"
_TIMING_ENDINGS = ("_time", "_seconds", "_per_second", "_gflops", "ms_per_step", "peak_memory")


def described(parts: Mapping[str, object]) -> str:
    return ", ".join(f"{key} {value}" for key, value in parts.items())


def machine_names(directories: Sequence[Sequence[Record]]) -> list[list[str]]:
    """A letter for each record. Two directories never share one, however alike their hardware."""
    names: dict[tuple[int, str], str] = {}
    lettered = []
    for index, records in enumerate(directories):
        # A worker that died at its start never said what it ran on.
        usual = next((record.hardware for record in records if record.hardware), {})
        keys = [(index, described(record.hardware or usual)) for record in records]
        lettered.append([names.setdefault(key, _letter(len(names))) for key in keys])
    return lettered


def _letter(number: int) -> str:
    rounds, place = divmod(number, len(ascii_uppercase))
    return ascii_uppercase[place] + (str(rounds) if rounds else "")


def is_timing(score: str) -> bool:
    return score.endswith(_TIMING_ENDINGS)


def once(table: pd.DataFrame) -> pd.DataFrame:
    """A cell that several machines or suites hold is one observation: the first that finished."""
    if table["cell"].is_unique:
        return table
    table = table.reset_index(drop=True)
    finished_first = table.sort_values("status", key=lambda status: status != "ok", kind="stable")
    return finished_first.drop_duplicates("cell").sort_index()


def by_machine(table: pd.DataFrame, among: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each machine's cells, with the words that name it if `among` has more than one."""
    is_mixed = len(set(among["machine"]) - {REFERENCE_RUN}) > 1
    for machine, cells in table[table["machine"] != REFERENCE_RUN].groupby("machine"):
        yield f", machine {machine}" if is_mixed else "", once(cells)
