"""Suites: TOML files that cross cases with backends and seeds."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator

from .. import checks
from ..backend import configure
from ..data.dataset import Dataset, content_hash, load_dataset
from ..registry import PROBLEMS
from .cell import Case, Cell, Method, Spec

DEFAULT_TITLE = "Sampling against variational Bayes"
_BUNDLED = files("bench_pacvb.runner") / "suites"


class Suite(Spec):
    title: str = DEFAULT_TITLE
    #: A number n stands for the seeds 0 to n − 1. A seed sets both the split and the fit.
    seeds: list[Annotated[int, Field(ge=0, strict=True)]] = Field([0], min_length=1)
    backends: list[Method] = Field(min_length=1)
    cases: list[Case] = Field(min_length=1)

    @field_validator("seeds", mode="before")
    @classmethod
    def _from_count(cls, value: Any) -> Any:
        return list(range(value)) if type(value) is int else value

    def cells(self) -> list[tuple[Cell, Dataset]]:
        """Each distinct cell with its data. Every name and setting is checked first."""
        for index, method in enumerate(self.backends):
            with _naming(f"backends[{index}]"):
                configure(method.name, method.settings)
        cells = {}
        for index, case in enumerate(self.cases):
            with _naming(f"cases[{index}]"):
                kind = PROBLEMS.get(case.problem)
                checks.known_keywords(f"{case.problem} option", case.options, kind, skip=2)
                loaded = _data_by_seed(case, self.seeds)
            for seed, (dataset, data_hash) in loaded.items():
                for method in self.backends:
                    cell = Cell(case=case, method=method, seed=seed, data_hash=data_hash)
                    cells[cell.key] = cell, dataset
        return list(cells.values())


def _data_by_seed(case: Case, seeds: list[int]) -> dict[int, tuple[Dataset, str]]:
    def load(**more_options: int) -> tuple[Dataset, str]:
        dataset = load_dataset(case.data, case.data_options | more_options)
        return dataset, content_hash(dataset)

    if case.fresh_data:
        return {seed: load(seed=seed) for seed in seeds}
    return dict.fromkeys(seeds, load())


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, ImportError) as error:
        raise ValueError(f"In the suite, {key}: {error}") from error


def suite_names() -> list[str]:
    return sorted(
        Path(file.name).stem for file in _BUNDLED.iterdir() if file.name.endswith(".toml")
    )


def load_suite(name: str) -> Suite:
    """A bundled suite by its name, or a TOML file by its path."""
    try:
        if name.lower().endswith(".toml"):
            text = Path(name).read_text(encoding="utf-8-sig")
        else:
            checks.known_name("suite", name, suite_names())
            text = (_BUNDLED / f"{name}.toml").read_text(encoding="utf-8")
        return Suite.model_validate(tomllib.loads(text))
    except OSError as error:
        raise ValueError(f"Cannot read the suite {name}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"The suite {name} is not valid TOML: {error}.") from None
    except ValidationError as error:
        faults = "; ".join(f"{_key(fault['loc'])}: {fault['msg']}" for fault in error.errors())
        raise ValueError(f"In the suite {name}, {faults}.") from None


def _key(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
