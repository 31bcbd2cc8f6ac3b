"""What a backend is written with: `bench_pacvb.extend`."""

from dataclasses import dataclass
from typing import Literal

import pytest

import bench_pacvb as bp
from bench_pacvb.extend import setting


@dataclass(frozen=True)
class Settings(bp.Backend):
    chains: int = setting(4, least=2)
    thinning: int | None = setting(None)
    step: float = setting(0.1)
    share: float = setting(0.5, is_fraction=True)
    start: Literal["prior", "vb"] | None = setting("vb")
    chart: bool = setting(False)
    shift: float = -1.0

    def fit(self, problem, *, seed, effort): ...


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("chains", [2], [1, 2.0, True, None]),
        ("thinning", [1, None], [0]),
        ("step", [3, 1e-9], [0, float("nan"), "1"]),
        ("share", [0.99], [1, 0]),
        ("start", ["prior", None], ["VB", 1]),
        ("chart", [True], [1]),
        ("shift", [0, "not checked"], []),
    ],
)
def test_a_setting_is_checked_against_its_annotation(name, good, bad):
    assert [getattr(Settings(**{name: value}), name) for value in good] == good
    for value in bad:
        with pytest.raises(ValueError, match=name):
            Settings(**{name: value})


def test_a_setting_that_cannot_be_checked_says_so():
    @dataclass(frozen=True)
    class Named(Settings):
        label: str = setting("a")

    with pytest.raises(TypeError, match="Annotate the setting label"):
        Named()


def test_the_names_of_extend_do_not_leak_into_the_package():
    assert all(hasattr(bp.extend, name) for name in bp.extend.__all__)
    assert [name for name in bp.extend.__all__ if hasattr(bp, name)] == []


@pytest.mark.parametrize("path", [[], [0, 1], ["1"], [float("nan")], 3.0, [[1.0]]])
def test_smc_refuses_a_path_that_is_no_list_of_positive_numbers(path, plane):
    with pytest.raises(ValueError, match="path must be"):
        bp.fit(plane, "smc", path=path)
