"""Suites: TOML files that cross cases with backends and seeds."""

import itertools
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, ValidationError, model_validator

from .._support import checks
from ..core.backend import configure
from ..core.problem import PROBLEMS
from ..core.registry import BrokenPlugin
from ..data.dataset import DATASETS, Dataset, content_hash, load_dataset
from ..problems.evaluation import evaluation_of
from ..problems.examples import OnExamples
from ..tuning.tune import check_tuning
from .blocks import Block, budget_blocks
from .cell import HOLDOUT, Case, Cell, DisplayName, Method, Positive, Share, Spec
from .names import DisplayNames, check_pair
from .option_lists import combinations
from .probes import PROBES
from .probes.two_cores import race_of
from .size import check_cell_count, fewest_cells
from .splitting import has_unbounded_loss, split_cell

DEFAULT_TITLE = "Sampling against variational Bayes"
#: Told of each plug-in that does not load.
OnBroken = Callable[[BrokenPlugin], None]
_LEADING = ("quick", "tradeoffs")
_BUNDLED = files("bench_pacvb.runner") / "suites"


def _listed_seeds(value: object) -> object:
    """A number n stands for the seeds 0 to n − 1."""
    if type(value) is not int:
        return value
    check_cell_count(value)
    return list(range(value))


#: A seed sets both the split and the fit.
Seed = Annotated[int, Field(ge=0, strict=True)]
Seeds = Annotated[list[Seed], Field(min_length=1), BeforeValidator(_listed_seeds)]
#: How many times each backend fits each split, with another seed each time.
Repeats = Annotated[int, Field(ge=1, strict=True)]
#: All of the problem's baselines, none, or some by name.
Baselines = StrictBool | list[str]
FigureName = Literal[
    "error_against_time",
    "error_against_evaluations",
    "bound_parts",
    "along_lambda",
    "vb_gap",
    "network_size",
    "posterior_2d",
    "scaling",
    "rates",
    "chart",
    "risk",
    "users_score",
    "wall_time",
    "status_grid",
]


class Cases(Spec):
    """One [[cases]] table. Any key of a case may be a list, to stand for every combination."""

    members: list[Case] = Field(min_length=1)
    display_name: DisplayName | None = None
    seeds: Seeds | None = None
    repeats: Repeats | None = None
    backends: list[Method] | None = None
    baselines: Baselines | None = None
    #: Further shares of the rows for the `holdout` baseline to fit, beside its own 70%.
    holdout_shares: list[Share] = Field([])
    #: Each backend runs at each of these multiples of its effort.
    efforts: list[Positive] = Field([1.0], min_length=1)
    #: Measurements of speed that are not fits.
    probes: list[str] = Field([])
    #: Backends to time on two cores against one.
    two_cores: list[Method] = Field([])

    @model_validator(mode="before")
    @classmethod
    def _from_table(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        own = {key: value for key, value in table.items() if key in _SHARED_KEYS}
        axes = {
            key: value if isinstance(value, list) else [value]
            for key, value in table.items()
            if key not in own
        }
        combinations = itertools.product(*axes.values())
        return own | {"members": [dict(zip(axes, each, strict=True)) for each in combinations]}


# The keys of a table that hold for all of its cases. Any other is an axis of its grid.
_SHARED_KEYS = Cases.model_fields.keys() - {"members"}


class Published(Spec):
    """Figures from the literature, for the report to show beside a score."""

    source: str
    score: str
    #: By the label of the row that they go in, then by a case's display name or its data set.
    values: dict[str, dict[str, float]]

    def value(self, method: str, case_names: list[str]) -> float | None:
        """That of the first name to have one."""
        own = self.values.get(method, {})
        return next((own[name] for name in case_names if name in own), None)


class Suite(Spec):
    title: str = DEFAULT_TITLE
    #: Whether the report sets VB against a sampler, and which figures it draws: by default all.
    verdicts: StrictBool = True
    figures: list[FigureName] | None = None
    #: The two backends that the verdicts compare, in place of the usual ones.
    compare: list[str] = Field([], min_length=2, max_length=2)
    seeds: Seeds = Field([0])
    repeats: Repeats = 1
    #: Further seeds, on which the verdicts choose a sampler's effort. No table or figure has them.
    budget_seeds: list[Seed] = Field([])
    backends: list[Method] | None = Field(None, min_length=1)
    baselines: Baselines = True
    cases: list[Cases] = Field(min_length=1)
    #: The scores that the report opens with, each as a table of cases by methods.
    headline: list[str] = Field([])
    published: list[Published] = Field([])
    #: Whether the report opens with this project's own speed targets.
    speed_targets: StrictBool = False
    #: For each worker, unless the command says otherwise.
    cores: int | None = Field(None, gt=0, strict=True)
    #: Whether each kind of fit is first made once, on several cores and untimed, to compile it.
    compile_ahead: StrictBool = False
    #: For each cell, in seconds and in GB. By default the workers share most of the memory.
    time_limit: Positive = 3600.0
    memory_limit: Positive | None = None
    #: What the paths of data files are relative to.
    _folder: Path = Path()

    @model_validator(mode="before")
    @classmethod
    def _within_the_limit(cls, suite: object) -> object:
        if isinstance(suite, dict):
            check_cell_count(fewest_cells(suite, _SHARED_KEYS))
        return suite

    @model_validator(mode="after")
    def _budget_seeds_apart(self) -> Self:
        for table in self.cases:
            if both := set(self.budget_seeds) & set(table.seeds or self.seeds):
                raise ValueError(f"{min(both)} is both a seed and one of the budget_seeds")
        return self

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = self.display_names()
        if self.compare:
            methods = [
                each
                for table in self.cases
                for each in _at_efforts(table.backends or self.backends or [], table.efforts)
            ]
            check_pair(self.compare, methods, names)
        return self

    def display_names(self) -> DisplayNames:
        lists = [self.backends, *(table.backends for table in self.cases)]
        return DisplayNames(
            (method for methods in lists for method in methods or []),
            [(case, table.display_name) for table in self.cases for case in table.members],
        )

    def cells(self, on_broken: OnBroken = lambda error: None) -> list[tuple[Cell, Dataset]]:
        """Each distinct cell with its data. Every name and setting is checked first.

        Cells that need a plug-in which does not load are left out.
        """
        blocks = self._blocks(on_broken)
        if self.budget_seeds:
            blocks += list(budget_blocks(blocks, self.budget_seeds))
        with _naming("cases", on_broken):  # with the problems' own baselines counted
            check_cell_count(sum(block.cell_count for block in blocks))
        cells = {}
        for block in blocks:
            loaded = {}
            with _naming(block.key, on_broken):
                loaded = _data_by_seed(block.case, block.seeds, self._folder)
            runs = None
            for seed, (dataset, data_hash) in loaded.items():
                on_split = partial(Cell, case=block.case, seed=seed, data_hash=data_hash)
                runs = _runs_on(block, on_split, dataset) if runs is None else runs
                for method, repeat in runs:
                    cell = on_split(method=method, repeat=repeat)
                    cells[cell.key] = cell, dataset
        return list(cells.values())

    def _blocks(self, on_broken: OnBroken) -> list[Block]:
        blocks, count = [], 0
        common = self.backends and _working("backends", self.backends, on_broken)
        for index, table in enumerate(self.cases):
            key = f"cases[{index}]"
            own = table.backends and _working(f"{key}.backends", table.backends, on_broken)
            backends = common if own is None else own
            races = list(map(race_of, _working(f"{key}.two_cores", table.two_cores, on_broken)))
            seeds, repeats = table.seeds or self.seeds, table.repeats or self.repeats
            for member in table.members:
                with _naming(key, on_broken):
                    for case in combinations(member, self._can_be_built, len(seeds)):
                        methods = self._methods(table, case, backends) + races
                        blocks.append(Block(key, case, methods, seeds, repeats))
                        count += blocks[-1].cell_count
                with _naming("cases", on_broken):  # before further lists are expanded
                    check_cell_count(count)
        return blocks

    def _can_be_built(self, case: Case) -> bool:
        try:
            [(dataset, data_hash)] = _data_by_seed(case, [0], self._folder).values()
            cell = Cell(case=case, method=Method(name=""), seed=0, data_hash=data_hash)
            split_cell(cell, dataset)
        except BrokenPlugin:
            raise
        except Exception:  # a plug-in may fail on a list in any way
            return False
        return True

    def _with_each_option(self, method: Method, case: Case) -> list[Method]:
        if not method.options:
            return [method]
        own = case.model_copy(update={"options": case.options | method.options})
        return [
            method.model_copy(
                update={"options": {key: each.options[key] for key in method.options}}
            )
            for each in combinations(own, self._can_be_built, 1, only=method.options)
        ]

    def _methods(self, table: Cases, case: Case, methods: list[Method] | None) -> list[Method]:
        if methods is None or (table.backends == [] and not (table.probes or table.two_cores)):
            raise ValueError("neither the case nor the suite has backends")
        kind = PROBLEMS.get(case.problem)
        for method in methods:
            options = case.options | method.options
            checks.known_keywords(f"{case.problem} option", options, kind, skip=2)
            if case.planted and method.aim:
                raise ValueError(f"a planted case has one posterior, which {method.label} changes")
        methods = [each for method in methods for each in self._with_each_option(method, case)]
        methods = _at_efforts(methods, table.efforts)
        wanted = self.baselines if table.baselines is None else table.baselines
        known = list(evaluation_of(kind).baselines())
        known += [HOLDOUT] if issubclass(kind, OnExamples) else []
        names = known if wanted is True else wanted or []
        for name in [*names, *[HOLDOUT] * bool(table.holdout_shares)]:
            checks.known_name(f"{case.problem} baseline", name, known)
        holdouts = [{"share": share} for share in table.holdout_shares]
        if case.first_rows or case.prior_saw_data or case.planted:  # it would bound nothing
            names, holdouts = [name for name in names if name != HOLDOUT], []
        probes = [*table.probes, "bracket"] if case.planted else table.probes
        for name in probes:
            checks.known_name("probe", name, PROBES)
        return [
            *methods,
            *(Method(name=name, is_baseline=True) for name in names),
            *(Method(name=HOLDOUT, settings=each, is_baseline=True) for each in holdouts),
            *(Method(name=name, is_probe=True) for name in probes),
        ]


def _runs_on(
    block: Block, on_split: Callable[..., Cell], dataset: Dataset
) -> list[tuple[Method, int]]:
    """Where no certificate is possible, the holdout has nothing to stand beside."""
    rival = next((method for method in block.methods if method.is_holdout), None)
    is_idle = rival is not None and has_unbounded_loss(on_split(method=rival), dataset)
    return [run for run in block.runs() if not (is_idle and run[0].is_holdout)]


def _at_efforts(methods: list[Method], factors: list[float]) -> list[Method]:
    return [
        method.model_copy(update={"effort": float(f"{method.effort * factor:.15g}")})
        for method, factor in itertools.product(methods, factors)
    ]


def _working(key: str, methods: list[Method], on_broken: OnBroken) -> list[Method]:
    working = []
    for index, method in enumerate(methods):
        with _naming(f"{key}[{index}]", on_broken):
            configure(method.name, method.settings)
            if not method.is_backend:
                raise ValueError("baselines and probes have keys of their own, beside backends")
            if "lam" in method.options:
                raise ValueError("lam belongs to the case, or to tune")
            if method.tune is not None and not method.tune.is_in_stages:
                check_tuning(**method.tune.chosen())
            working.append(method)
    return working


def _data_by_seed(case: Case, seeds: list[int], folder: Path) -> dict[int, tuple[Dataset, str]]:
    is_path = "." in case.data or "/" in case.data or (folder / case.data).is_file()

    def load(**more_options: int) -> tuple[Dataset, str]:
        options = case.data_options | more_options
        if is_path and case.data not in DATASETS.names():
            from ..data.reading.loading import file_dataset  # its readers are slow to import

            wanted = evaluation_of(PROBLEMS.get(case.problem))
            path, many = folder / Path(case.data).expanduser(), wanted.takes_many_classes
            dataset = file_dataset(path, options, wanted.file_task, many_classes=many)
        else:
            dataset = load_dataset(case.data, options)
        return dataset, content_hash(dataset)

    if case.fresh_data:
        return {seed: load(seed=seed) for seed in seeds}
    return dict.fromkeys(seeds, load())


@contextmanager
def _naming(key: str, on_broken: OnBroken) -> Iterator[None]:
    try:
        yield
    except BrokenPlugin as error:
        on_broken(error)
    except (ValueError, TypeError, ImportError) as error:
        raise ValueError(f"In the suite, {key}: {error}") from error


def suite_names() -> list[str]:
    """Those that answer the main question come first, since a report keeps this order."""
    names = (Path(file.name).stem for file in _BUNDLED.iterdir() if file.name.endswith(".toml"))
    return sorted(names, key=lambda name: (name not in _LEADING, name))


def load_suite(name: str) -> Suite:
    """A bundled suite by its name, or a TOML file by its path."""
    return parsed_suite(suite_text(name), name)


def suite_text(name: str) -> str:
    if not name.lower().endswith(".toml"):
        checks.known_name("suite", name, suite_names())
        return (_BUNDLED / f"{name}.toml").read_text(encoding="utf-8")
    try:
        return Path(name).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"Cannot read the suite {name}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise ValueError(f"The suite {name} is not valid TOML: {error}.") from None


def parsed_suite(text: str, name: str) -> Suite:
    try:
        suite = Suite.model_validate(tomllib.loads(text))
        suite._folder = Path(name).parent
        return suite
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"The suite {name} is not valid TOML: {error}.") from None
    except ValidationError as error:
        faults = "; ".join(_fault(fault["loc"], fault["msg"]) for fault in error.errors())
        raise ValueError(f"In the suite {name}, {faults}.") from None


def _fault(location: tuple[int | str, ...], message: str) -> str:
    parts = list(location)
    if "members" in parts:  # the user wrote one table, not its combinations
        del parts[parts.index("members") : parts.index("members") + 2]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]
    message = message.removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
