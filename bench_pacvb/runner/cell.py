"""A cell: one backend on one split of one case. Plain data, so that it can be stored and sent."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
Share = Annotated[float, Field(gt=0, lt=1, strict=True)]

PRIOR_SAW_DATA = "the prior was chosen on these data"
#: The baseline that bounds its own risk, from the rows that backends get.
HOLDOUT = "holdout"


def _one_line(name: str) -> str:
    name = " ".join(name.split())
    if not name or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise ValueError("a display name must be text that can be printed")
    return name


DisplayName = Annotated[str, Field(max_length=80), AfterValidator(_one_line)]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def chosen(self) -> dict[str, Any]:
        """What differs from the defaults, so that a field added later changes no identity."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _assignments(values: dict[str, Any], *, sort: bool = True) -> list[str]:
    return [f"{name}={_shown(values[name])}" for name in (sorted(values) if sort else values)]


def _shown(value: Any) -> str:
    """A part that is chosen by its name and settings reads as `huber (delta=2.0)`."""
    if not (isinstance(value, dict) and "name" in value):
        return str(value)
    settings = {key: each for key, each in value.items() if key != "name"}
    return with_details(str(value["name"]), _assignments(settings))


def with_details(heading: str, details: Sequence[str]) -> str:
    return f"{heading} ({', '.join(details)})" if details else heading


def _with_model_in_options(table: object) -> object:
    """`model` may stand beside `options`. Written either way, it gives the same cell."""
    if not (isinstance(table, dict) and "model" in table):
        return table
    rest = {key: value for key, value in table.items() if key != "model"}
    if not isinstance(options := rest.get("options", {}), dict):
        return rest  # which names the fault
    if "model" in options:
        raise ValueError("model is given twice, beside options and in them")
    return rest | {"options": options | {"model": table["model"]}}


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


class Case(Spec):
    """A problem on a data set. λ is `lam`, or `lam_per_example` × the training rows or groups."""

    problem: str
    data: str
    options: dict[str, Any] = {}
    data_options: dict[str, Any] = {}
    #: Give each seed to the data set's generator too, so that every seed has data of its own.
    fresh_data: bool = False
    lam: Positive | None = None
    lam_per_example: Positive | None = None
    test_fraction: Share = 0.2
    prior_fraction: Share = 0.1
    #: Train on so many leading rows and test on the rest, in place of a random split.
    first_rows: Annotated[int, Field(gt=0, strict=True)] | None = None
    eps: Share = 0.05
    #: The prior's options were picked by looking at this data set, so that no bound holds.
    prior_saw_data: StrictBool = False
    #: Draw the labels from the model, so that each seed's log Z has a bracket.
    planted: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _from_table(cls, value: object) -> object:
        return _with_model_in_options(value)

    @model_validator(mode="after")
    def _one_lam(self) -> Self:
        if "lam" in self.options:
            raise ValueError("lam belongs beside options, not in them")
        if self.lam is not None and self.lam_per_example is not None:
            raise ValueError("give lam or lam_per_example, not both")
        if self.fresh_data and "seed" in self.data_options:
            raise ValueError("fresh_data sets the generator's seed, so data_options must not")
        if self.first_rows and {"test_fraction", "prior_fraction"} & self.chosen().keys():
            raise ValueError("first_rows sets the split, so the fractions must not")
        return self

    @property
    def details(self) -> tuple[str, ...]:
        """Whatever was chosen beside the problem and the data, each as "name=value"."""
        rest = self.chosen()
        del rest["problem"], rest["data"]
        options = _assignments(rest.pop("data_options", {})) + _assignments(rest.pop("options", {}))
        return (*options, *_assignments(rest, sort=False))

    @property
    def title(self) -> str:
        """Tells this case from any other."""
        return with_details(f"{self.problem} on {self.data}", self.details)


class Tuning(Spec):
    """The arguments of `bp.tune`. `informed` centres the prior on a fit to the prior rows.

    By "stages" it is `bp.fit_in_stages` instead, from the prior rows on.
    """

    by: Literal["bound", "cv", "theory", "forecast", "stages"]
    lams: list[Positive] | None = None
    prior_variances: list[Positive] | None = None
    informed: StrictBool = False
    folds: StrictInt = 5
    bound: str = "kl"
    guide: str | None = None
    stages: Annotated[int, Field(gt=0, strict=True)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_rule(cls, value: object) -> object:
        return {"by": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _stages_alone(self) -> Self:
        given = self.chosen().keys() - {"by"}
        if stray := given - {"stages"} if self.is_in_stages else given & {"stages"}:
            raise ValueError(f'by = "{self.by}" takes no {min(stray)}')
        return self

    @property
    def is_in_stages(self) -> bool:
        return self.by == "stages"

    @property
    def fits_prior_rows(self) -> bool:
        return self.informed or self.is_in_stages

    @property
    def label(self) -> str:
        rest = self.chosen()
        informed = ["informed"] if rest.pop("informed", False) else []
        return ", ".join([f"by {rest.pop('by')}", *informed, *_assignments(rest, sort=False)])


class Method(Spec):
    """A backend with the settings that the suite gives it, a problem's baseline, or a probe."""

    name: str
    settings: dict[str, Any] = {}
    effort: Positive = 1.0
    #: Options of the problem that differ for this method, such as the loss that it fits.
    options: dict[str, Any] = {}
    tune: Tuning | None = None
    is_baseline: bool = False
    is_probe: bool = False
    #: For the report alone. It is left out of every key and record.
    display_name: DisplayName | None = Field(default=None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else _with_model_in_options(value)

    @property
    def is_backend(self) -> bool:
        return not (self.is_baseline or self.is_probe)

    @property
    def is_holdout(self) -> bool:
        return self.is_baseline and self.name == HOLDOUT

    @property
    def label(self) -> str:
        effort = [] if self.effort == 1 else [f"effort={self.effort}"]
        details = [*_assignments(self.options), *_assignments(self.settings), *effort]
        return with_details(self.name, [*details, self.tune.label] if self.tune else details)

    @property
    def variant(self) -> str:
        """The label without the effort and the aim."""
        return with_details(self.name, _assignments(self.settings))

    @property
    def aim(self) -> str:
        """What moves its target away from the case's own posterior."""
        options = _assignments(self.options)
        return ", ".join([*options, self.tune.label] if self.tune else options)


class Cell(Spec):
    case: Case
    method: Method
    seed: int
    data_hash: str
    #: Which of the fits on this split it is.
    repeat: int = 0

    @property
    def instance(self) -> str:
        """Shared by the cells that aim at one Gibbs posterior, unless tuning moves them apart."""
        own = [self.method.options] if self.method.options else []
        return digest(self.case.chosen(), self.data_hash, self.seed, *own)

    @property
    def options(self) -> dict[str, Any]:
        return self.case.options | self.method.options

    @property
    def key(self) -> str:
        """Made of what was asked for, not of code: an upgrade recomputes nothing by itself."""
        return digest(self.instance, self.method.chosen(), *([self.repeat] if self.repeat else []))

    @property
    def fit_seed(self) -> int:
        """The split's own at first. That of a repeat fits any library's 32 bits."""
        return int(digest(self.seed, self.repeat)[:8], 16) // 2 if self.repeat else self.seed

    @property
    def title(self) -> str:
        run = f"seed {self.seed}, repeat {self.repeat}" if self.repeat else f"seed {self.seed}"
        return f"{self.case.problem} on {self.case.data}, {self.method.label}, {run}"
