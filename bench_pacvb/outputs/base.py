"""The contract of an output."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, get_args

import numpy as np

from .._support.numerics import Array
from .._support.tracing import Traceable
from ..losses.base import LOSSES, Loss, Task


class Output(Traceable, ABC):
    """What a score predicts, and how a prediction is judged, whatever loss was fitted."""

    task: ClassVar[Task]
    #: How many scores a row has.
    width = 1

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, where predictions are classes."""
        return None

    @abstractmethod
    def targets(self, name: str, labels: Any) -> np.ndarray:
        """The user's labels, checked, as the numbers that a loss takes."""

    @abstractmethod
    def predictions(self, scores: np.ndarray) -> np.ndarray: ...

    @property
    @abstractmethod
    def certified_loss(self) -> Loss:
        """The loss in [0, 1] that certificates are about."""

    @property
    def certificate_refusal(self) -> str | None:
        return None

    @property
    @abstractmethod
    def assumption(self) -> str:
        """A sentence that states the certified loss."""

    @abstractmethod
    def constant_risk(self, targets: np.ndarray, shares: Array = None) -> float | None:
        """The certified loss of the best constant prediction."""

    @abstractmethod
    def metrics(
        self, scores: np.ndarray, targets: np.ndarray, shares: Array = None
    ) -> dict[str, float]:
        """`test_error_mean` is in the certified loss. The first metric is what tuning minimises."""

    @abstractmethod
    def without_examples(self) -> tuple[np.ndarray, dict[str, Any]]:
        """Two made-up labels, and the options that declare this output."""

    def for_any_target(self) -> "Output":
        """Without any declared range, which planted labels would not keep to."""
        return self

    def fitted_loss(self, choice: Any) -> Loss:
        """The loss that the user chose, if it suits this output."""
        loss = LOSSES.build(choice, **self.without_examples()[1])._as_named()
        name, task = type(loss).__name__, getattr(loss, "task", None)
        if task not in get_args(Task):
            raise ValueError(f'The task of {name} must be "classes" or "numbers", not {task!r}.')
        if task != self.task:
            raise ValueError(f"The loss {name} is for {task}, but these labels are {self.task}.")
        return loss if self.width == 1 else loss.with_outputs(self.width)
