"""The speed targets, judged from the cells of the speed suite on one machine."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...runner.probes import COVARIANCES, FINISH
from ..intervals import Ratio, cost, cost_ratio, paired_ratio, ratio_of
from ..over_seeds import has_alarm, summarised

DESIGNS = ("breast", "credit", "dna")
_OUR_CHAINS = ("coordinate", "mala")
_ADVI_FINISH = 0.1
_LARGE_EXAMPLES = {"classification": 1_000_000, "ranking": 100_000, "factorization": 1_000_000}
_SIZE_TARGETS: tuple[tuple[str, str, dict[str, str], str], ...] = (
    ("classification", "vb-diagonal", {}, "evaluations"),
    ("ranking", "vb-sgd", {}, "steps"),
    ("ranking", "smc", {"kernel": "steered"}, "stages"),
    ("ranking", "smc", {"kernel": "pcn"}, "stages"),
    ("factorization", "vb-cavi", {}, "sweeps"),
    ("factorization", "gibbs", {}, "sweeps"),
)
UNMEASURED = "–"


class Target(NamedTuple):
    what: str
    goal: str
    measured: str
    #: None if the cells that it needs did not finish, or did not converge.
    is_met: bool | None
    has_alarm: bool


def _at_least(what: str, goal: float, ratio: Ratio | None, *evidence: pd.DataFrame) -> Target:
    """`evidence` is the cells that the ratio rests on."""
    is_met = None if ratio is None else bool(ratio.value >= goal)
    measured = UNMEASURED if ratio is None else str(ratio)
    return Target(what, f"≥ {goal:g}", measured, is_met, any(map(has_alarm, evidence)))


def _at_most(what: str, goal: float, ratio: Ratio | None, *evidence: pd.DataFrame) -> Target:
    is_met = None if ratio is None else bool(ratio.value <= goal)
    return _at_least(what, goal, ratio, *evidence)._replace(goal=f"≤ {goal:g}", is_met=is_met)


def _largest(cells: pd.DataFrame, *scores: str) -> Ratio | None:
    value = cells.reindex(columns=list(scores)).max(axis=None)
    return None if pd.isna(value) else Ratio(value)


def _where(cells: pd.DataFrame, **settings: str) -> pd.DataFrame:
    return cells.loc[[settings.items() <= json.loads(text).items() for text in cells["settings"]]]


def finished_methods(cells: pd.DataFrame, *backends: str) -> list[pd.DataFrame]:
    """The cells of each method that finished on all its seeds. The rest would flatter it."""
    methods = cells[cells["backend"].isin(backends)].groupby(["case", "method"], sort=False)
    return [own for _, own in methods if (own["status"] == "ok").all()]


def on_design(table: pd.DataFrame, design: str, *, hinge: bool = False) -> pd.DataFrame:
    """The cells that classify one of the reference designs."""
    cells = table[(table["data"] == "reference") & (table["problem"] == "classification")]
    is_named = cells["case"].str.contains(rf"name={design}\b")
    return cells[is_named & (cells["case"].str.contains("loss=hinge") == hinge)]


def cheapest_peer(cells: pd.DataFrame) -> pd.DataFrame | None:
    """Of those that start where `smc` does, from the VB fit."""
    return min(finished_methods(_where(cells, start="vb"), "smc-blackjax"), key=cost, default=None)


def _log_z_targets(table: pd.DataFrame) -> Iterator[Target]:
    for design in DESIGNS:
        cells = on_design(table, design)
        peer, ours = cheapest_peer(cells), finished_methods(cells, "smc")[:1]
        pair = [peer, *ours] if ours and peer is not None else []
        measure = "time" if design == "dna" else "cost"
        what = f"smc on {design}: the peer's {measure} over ours, from the same start"
        if design != "dna":
            yield _at_least(what, 100, cost_ratio(*pair) if pair else None, *pair)
        else:  # the peer is nats off there, so that a ratio of costs would say little
            error = Ratio(summarised(ours[0], "log_z_error")) if ours else None
            yield _at_most("smc on dna: root mean square error", 0.3, error, *ours)
            ratio = ratio_of(*(own["wall_time"] for own in pair)) if pair else None
            yield _at_least(what, 5, ratio, *pair)


def _chain_target(table: pd.DataFrame) -> Target:
    """The ESS of chains that have not converged measures nothing, so no ratio rests on it."""
    what, goal = "MCMC on credit: smallest ESS a second, ours over emcee's", 20
    best = []
    for side, backends in {"our chains have": _OUR_CHAINS, "emcee has": ("emcee",)}.items():
        methods = finished_methods(on_design(table, "credit"), *backends)
        rates = [own["smallest_ess"] / own["wall_time"] for own in methods if not has_alarm(own)]
        if methods and not rates:
            return _at_least(what, goal, None)._replace(measured=f"{side} not converged")
        if not (known := [rate for rate in rates if (rate > 0).all()]):
            return _at_least(what, goal, None)
        best.append(max(known, key=lambda rate: np.log(rate).mean()))
    return _at_least(what, goal, ratio_of(*best))


def _risk_target(table: pd.DataFrame) -> Target:
    rates = finished_methods(on_design(table, "dna"), "risk-rate")
    share = paired_ratio(rates[0]["risk_gflops"], rates[0]["product_gflops"]) if rates else None
    return _at_least("Zero-one risk on dna: share of the float32 product rate", 0.6, share)


class Race(NamedTuple):
    case: str
    covariance: str
    speed_up: Ratio
    seconds: float
    has_finished: bool


def races(table: pd.DataFrame) -> Iterator[Race]:
    for cells in finished_methods(table, "lbfgs-race"):
        for covariance in COVARIANCES:
            ours, peer = cells[f"{covariance}_seconds"], cells[f"{covariance}_peer_seconds"]
            has_finished = bool(cells[f"{covariance}_excess"].max() <= FINISH)
            speed_up = paired_ratio(peer, ours)
            yield Race(cells["case"].iloc[0], covariance, speed_up, ours.median(), has_finished)


def _lbfgs_targets(table: pd.DataFrame) -> Iterator[Target]:
    every = list(races(table))
    on_dna = [race for race in every if "name=dna" in race.case and race.covariance == "full"]
    for what, chosen, goal in (("Gaussian VB", every, 1), ("vb-full on dna", on_dna, 2)):
        what += f" to {FINISH} nat: L-BFGS's time over ours, the least of {len(chosen)}"
        target = _at_least(what, goal, min((race.speed_up for race in chosen), default=None))
        yield target if all(race.has_finished for race in chosen) else target._replace(is_met=False)


def _advi_targets(table: pd.DataFrame) -> Iterator[Target]:
    for design in DESIGNS:
        cells = on_design(table, design, hinge=True)
        finish = cells["free_energy"].where(cells["family"] == "VB").min() + _ADVI_FINISH
        methods = finished_methods(cells, "vb-full", "advi")
        methods.sort(key=lambda own: own["wall_time"].mean())
        peers = [own for own in methods if own["backend"].iloc[0] == "advi"]
        arrived = [own for own in methods if own["free_energy"].median() <= finish]
        ours = [own for own in arrived if own["backend"].iloc[0] == "vb-full"]
        near = [own for own in arrived if own["backend"].iloc[0] == "advi"]
        what = f"Hinge vb-full to {_ADVI_FINISH} nat on {design}: advi's time over ours"
        if peers and not near:
            what, near = f"{what}, though its longest run falls short", peers[-1:]
        ratio = ratio_of(near[0]["wall_time"], ours[0]["wall_time"]) if ours and near else None
        yield _at_least(what, 20, ratio, *near[:1], *ours[:1])


def _process_targets(table: pd.DataFrame) -> Iterator[Target]:
    what = "XLA compilations in a second process"
    if traced := _largest(table, "second_trace_seconds"):
        what += f" ({table['first_compilations'].max():g} in the first; tracing {traced} s)"
    yield _at_most(what, 0, _largest(table, "second_compilations"))
    loaded = _largest(table, "import_jax_modules", "help_jax_modules")
    yield _at_most("Modules of JAX loaded by the import or by --help", 0, loaded)


def _seconds_per_iteration(methods: list[pd.DataFrame], count: str) -> pd.Series | None:
    """From two lengths of run, their difference, which leaves out the start and the pilot."""
    runs = [own.set_index("seed")[["wall_time", f"diagnostic_{count}"]] for own in methods]
    if not runs:
        return None
    seconds, iterations = (runs[-1] - runs[0] if len(runs) > 1 else runs[0]).T.to_numpy()
    return pd.Series(seconds / iterations) if (seconds / iterations > 0).all() else None


def _size_targets(table: pd.DataFrame) -> Iterator[Target]:
    for problem, backend, settings, count in _SIZE_TARGETS:
        examples = _LARGE_EXAMPLES[problem]
        cells = table[(table["problem"] == problem) & (table["backend"] == backend)]
        cells = _where(cells, **settings)
        cells = cells[cells["dimension"] == 50] if problem == "classification" else cells
        small = finished_methods(cells[cells["examples"] == examples // 10], backend)
        fast = _seconds_per_iteration(small, count)
        cases = [own for _, own in cells[cells["examples"] == examples].groupby("dimension")]
        what = ", ".join([backend, *settings.values(), problem, f"n = {examples:,}"])
        if not cases:
            yield _at_most(f"{what}: peak GB", 2, None)
        for large in cases:
            where = f"{what}, d = {large['dimension'].iloc[0]:,.0f}"
            yield _at_most(f"{where}: peak GB", 2, _largest(large, "peak_memory"), large)
            slow = _seconds_per_iteration(finished_methods(large, backend), count)
            growth = None if slow is None or fast is None else ratio_of(slow, fast)
            where += ": time an iteration, over that for a tenth of the rows"
            yield _at_most(where, 15 if problem == "ranking" else 12, growth, large, *small)


def targets(table: pd.DataFrame) -> list[Target]:
    return [
        *_log_z_targets(table),
        _chain_target(table),
        _risk_target(table),
        *_lbfgs_targets(table),
        *_advi_targets(table),
        *_process_targets(table),
        *_size_targets(table),
    ]
