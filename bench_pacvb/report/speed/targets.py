"""The speed targets, judged from the cells of the speed suite on one machine."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...runner.probes import COVARIANCES, FINISH
from .ratios import Ratio, cost, cost_ratio, mean_square_error, paired_ratio, plain, ratio_of

OUR_CHAINS = ("coordinate", "mala")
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
    has_alarm: bool = False

    def resting_on(self, *methods: pd.DataFrame) -> "Target":
        return self._replace(has_alarm=any(any(cells["alarms"]) for cells in methods))


def _at_least(what: str, ratio: Ratio | None, goal: float, also: bool = True) -> Target:
    if ratio is None:
        return Target(what, f"≥ {goal:g}", UNMEASURED, None)
    return Target(what, f"≥ {goal:g}", str(ratio), also and ratio.value >= goal)


def _at_most(what: str, value: Ratio | float | None, goal: float) -> Target:
    if value is None:
        return Target(what, f"≤ {goal:g}", UNMEASURED, None)
    ratio = value if isinstance(value, Ratio) else Ratio(value)
    return Target(what, f"≤ {goal:g}", str(ratio), ratio.value <= goal)


def _where(cells: pd.DataFrame, **settings: Any) -> pd.DataFrame:
    matches = [settings.items() <= json.loads(text).items() for text in cells["settings"]]
    return cells[np.array(matches, dtype=bool)]


def _finished(cells: pd.DataFrame, *backends: str) -> list[pd.DataFrame]:
    """The cells of each method that finished on all its seeds. The rest would flatter it."""
    methods = cells[cells["backend"].isin(backends)].groupby(["case", "method"], sort=False)
    return [own for _, own in methods if (own["status"] == "ok").all()]


def _design(cells: pd.DataFrame) -> pd.Series:
    """The name of the reference design of each cell that has one."""
    return cells["case"].where(cells["data"] == "reference", "").str.extract(r"name=(\w+)")[0]


def _on(table: pd.DataFrame, design: str, loss: str = "zero-one") -> pd.DataFrame:
    is_hinge = table["case"].str.contains("loss=hinge")
    chosen = (_design(table) == design) & (is_hinge == (loss == "hinge"))
    return table[chosen & (table["problem"] == "classification")]


def cheapest_peer(cells: pd.DataFrame) -> pd.DataFrame | None:
    """Of those that start where `smc` does, from the VB fit."""
    return min(_finished(_where(cells, start="vb"), "smc-blackjax"), key=cost, default=None)


def _log_z_targets(table: pd.DataFrame) -> Iterator[Target]:
    for design in ("breast", "credit", "dna"):
        cells = _on(table, design)
        peer, ours = cheapest_peer(cells), _finished(cells, "smc")[:1]
        pair = [peer, *ours] if ours and peer is not None else []
        what = f"smc on {design}: the peer's {{}} over ours, from the same start"
        if design != "dna":
            ratio = cost_ratio(*pair) if pair else None
            yield _at_least(what.format("cost"), ratio, 100).resting_on(*pair)
        else:  # the peer is nats off there, so that a ratio of costs would say little
            error = mean_square_error(ours[0]) ** 0.5 if ours else None
            yield _at_most("smc on dna: root mean square error", error, 0.3).resting_on(*ours)
            ratio = ratio_of(*(own["wall_time"] for own in pair)) if pair else None
            yield _at_least(what.format("time"), ratio, 5).resting_on(*pair)


def _chain_target(table: pd.DataFrame) -> Target:
    """The ESS of chains that have not converged measures nothing, so no ratio rests on it."""
    what, goal = "MCMC on credit: smallest ESS a second, ours over emcee's", 20
    best = []
    for side, backends in (("our chains have", OUR_CHAINS), ("emcee has", ("emcee",))):
        methods = _finished(_on(table, "credit"), *backends)
        rates = [
            own["smallest_ess"] / own["wall_time"] for own in methods if not any(own["alarms"])
        ]
        if methods and not rates:
            return _at_least(what, None, goal)._replace(measured=f"{side} not converged")
        if not (known := [rate for rate in rates if (rate > 0).all()]):
            return _at_least(what, None, goal)
        best.append(max(known, key=lambda rate: np.log(rate).mean()))
    return _at_least(what, ratio_of(*best), goal)


def _risk_target(table: pd.DataFrame) -> Target:
    rates = _finished(_on(table, "dna"), "risk-rate")
    share = paired_ratio(rates[0]["risk_gflops"], rates[0]["product_gflops"]) if rates else None
    return _at_least("Zero-one risk on dna: share of the float32 product rate", share, 0.6)


class Race(NamedTuple):
    case: str
    covariance: str
    speed_up: Ratio
    seconds: float
    has_finished: bool


def races(table: pd.DataFrame) -> Iterator[Race]:
    for cells in _finished(table, "lbfgs-race"):
        for covariance in COVARIANCES:
            ours, peer = cells[f"{covariance}_seconds"], cells[f"{covariance}_peer_seconds"]
            has_finished = bool(cells[f"{covariance}_excess"].max() <= FINISH)
            speed_up = paired_ratio(peer, ours)
            yield Race(cells["case"].iloc[0], covariance, speed_up, ours.median(), has_finished)


def _lbfgs_targets(table: pd.DataFrame) -> Iterator[Target]:
    every = list(races(table))
    on_dna = [race for race in every if "name=dna" in race.case and race.covariance == "full"]
    for what, chosen, goal in (("Gaussian VB", every, 1), ("vb-full on dna", on_dna, 2)):
        yield _at_least(
            f"{what} to {FINISH} nat: L-BFGS's time over ours, the least of {len(chosen)}",
            min((race.speed_up for race in chosen), default=None),
            goal,
            also=all(race.has_finished for race in chosen),
        )


def _advi_targets(table: pd.DataFrame) -> Iterator[Target]:
    for design in ("breast", "credit", "dna"):
        cells = _on(table, design, "hinge")
        finish = cells["free_energy"].where(cells["family"] == "VB").min() + _ADVI_FINISH
        ours, peers = (
            sorted(_finished(cells, backend), key=lambda own: own["wall_time"].mean())
            for backend in ("vb-full", "advi")
        )
        ours, near = (
            [own for own in methods if own["free_energy"].median() <= finish]
            for methods in (ours, peers)
        )
        what = f"Hinge vb-full to {_ADVI_FINISH} nat on {design}: advi's time over ours"
        if peers and not near:
            what, near = f"{what}, though its longest run falls short", peers[-1:]
        ratio = ratio_of(near[0]["wall_time"], ours[0]["wall_time"]) if ours and near else None
        yield _at_least(what, ratio, 20).resting_on(*near[:1], *ours[:1])


def _process_targets(table: pd.DataFrame) -> Iterator[Target]:
    def largest(*scores: str) -> float | None:
        values = table.reindex(columns=list(scores)).max(axis=None)
        return None if pd.isna(values) else float(values)

    what = "XLA compilations in a second process"
    if (traced := largest("second_trace_seconds")) is not None:
        what += f" ({largest('first_compilations'):g} in the first; tracing {plain(traced)} s)"
    yield _at_most(what, largest("second_compilations"), 0)
    loaded = largest("import_jax_modules", "help_jax_modules")
    yield _at_most("Modules of JAX loaded by the import or by --help", loaded, 0)


def _seconds_per_iteration(methods: list[pd.DataFrame], count: str) -> pd.Series | None:
    """From two lengths of run, their difference, which leaves out the start and the pilot."""
    runs = [own.set_index("seed")[["wall_time", f"diagnostic_{count}"]] for own in methods]
    if not runs:
        return None
    seconds, iterations = (runs[-1] - runs[0] if len(runs) > 1 else runs[0]).T.to_numpy()
    return pd.Series(seconds / iterations) if (seconds / iterations > 0).all() else None


def _size_targets(table: pd.DataFrame) -> Iterator[Target]:
    table = table.reindex(columns=table.columns.union(["peak_memory"], sort=False))
    for problem, backend, settings, count in _SIZE_TARGETS:
        examples = _LARGE_EXAMPLES[problem]
        cells = table[(table["problem"] == problem) & (table["backend"] == backend)]
        cells = _where(cells, **settings)
        cells = cells[cells["dimension"] == 50] if problem == "classification" else cells
        small = _finished(cells[cells["examples"] == examples // 10], backend)
        fast = _seconds_per_iteration(small, count)
        cases = [own for _, own in cells[cells["examples"] == examples].groupby("dimension")]
        what = ", ".join([backend, *settings.values(), problem, f"n = {examples:,}"])
        if not cases:
            yield _at_most(f"{what}: peak GB", None, 2)
        for large in cases:
            where = f"{what}, d = {large['dimension'].iloc[0]:,.0f}"
            peak = large["peak_memory"].max()
            yield _at_most(f"{where}: peak GB", None if pd.isna(peak) else peak, 2).resting_on(
                large
            )
            slow = _seconds_per_iteration(_finished(large, backend), count)
            yield _at_most(
                f"{where}: time an iteration, over that for a tenth of the rows",
                None if slow is None or fast is None else ratio_of(slow, fast),
                15 if problem == "ranking" else 12,
            ).resting_on(large, *small)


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


def log_z_contests(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Each SMC method on each design, with the cheapest peer's cost over its own."""
    for design in ("breast", "credit", "dna"):
        cells = _on(table, design)
        peer = cheapest_peer(cells)
        for own in _finished(cells, "smc", "smc-blackjax"):
            if peer is None or own.index.equals(peer.index):
                yield design, own, "–" if peer is None else "1"
            else:
                yield design, own, f"{cost_ratio(peer, own)}" + " !" * any(peer["alarms"])
