"""Print the tables of docs/findings/accuracy.md that no suite gives."""

import time
import tracemalloc

import numpy as np

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.references import references

SEEDS = range(5)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def log_z(problem: bp.Problem, backend: str, **settings: object) -> tuple[np.ndarray, str]:
    runs = [bp.fit(problem, backend, seed=seed, **settings) for seed in SEEDS]
    alarms = f"{sum(bool(run.alarms) for run in runs)} of {len(runs)}"
    return -np.array([run.free_energy for run in runs]), alarms


def against_independent_answers() -> None:
    row("Case", "d", "VB, worst excess", "`smc`, RMS error", "largest", "runs with an alarm")
    for name, reference in references().items():
        problem = reference.build()
        excess = [
            (bp.fit(problem, f"vb-{family}").free_energy or np.nan) - best
            for family, best in reference.vb_free_energy.items()
        ]
        cells = ["", "", ""]
        if reference.log_z is not None:
            values, alarms = log_z(problem, "smc")
            errors = np.abs(values - reference.log_z)
            cells = [f"{np.sqrt(np.mean(errors**2)):.3f}", f"{errors.max():.3f}", alarms]
        row(name, problem.dimension, f"{max(excess):z.4f}" if excess else "", *cells)


def nested_against_its_stated_error() -> None:
    row("Case", "runs", "mean error", "deviation", "stated error", "largest, in stated errors")
    for name, count in (("plane", 40), ("breast", 10)):
        reference = references()[f"{name}/classification/zero-one"]
        problem = reference.build()
        runs = [bp.fit(problem, "nested", seed=100 + seed) for seed in range(count)]
        errors = -np.array([run.free_energy for run in runs]) - reference.log_z
        stated = np.array([run.diagnostics["log_z_se"] for run in runs])
        figures = errors.mean(), errors.std(ddof=1), stated.mean()
        largest = np.abs(errors / stated).max()
        row(f"`{name}`", count, *(f"{figure:.3f}" for figure in figures), f"{largest:.1f}")


def unadjusted_bias() -> None:
    reference, steps = references()["plane/classification/hinge"], (0.8, 0.4, 0.2, 0.1)
    problem = reference.build()
    row("`step`", *steps)
    for backend in ("ula", "sgld"):
        cells = []
        for step, seeds in zip(steps, np.arange(12 * len(steps)).reshape(-1, 12), strict=True):
            risks = [bp.fit(problem, backend, seed=seed, step=step).risk for seed in seeds]
            bias = np.mean(risks) - reference.gibbs_risk
            cells.append(f"{bias:.5f} ± {np.std(risks, ddof=1) / np.sqrt(len(risks)):.5f}")
        row(f"`{backend}`", *cells)


def starts_on_a_matrix() -> None:
    dataset = load_dataset("synthetic-matrix", {"rows": 12, "cols": 10, "entries": 150})
    problem = bp.problem("factorization", dataset.inputs, dataset.labels, rank=3, lam=600)
    row("Start", "log Z", "deviation", "runs with an alarm")
    for start in ("auto", "prior", "vb"):
        values, alarms = log_z(problem, "smc", start=start)
        row(start, f"{values.mean():.2f}", f"{values.std(ddof=1):.2f}", alarms)


def gaussian_rivals() -> None:
    ranks = (1, 8, 32)
    row(
        "Case",
        "`ep`, error",
        "its gap",
        "`vb-diagonal`",
        *(f"rank {k}" for k in ranks),
        "`vb-full`",
    )
    for name in ("breast", "credit", "dna"):
        reference = references()[f"{name}/classification/zero-one"]
        problem = reference.build()
        low_rank = [bp.fit(problem, "vb-low-rank", rank=rank) for rank in ranks]
        fits = [
            bp.fit(problem, "ep"),
            bp.fit(problem, "vb-diagonal"),
            *low_rank,
            bp.fit(problem, "vb-full"),
        ]
        error = fits[0].diagnostics["log_z"] - reference.log_z
        row(
            f"`{name}`",
            f"{error:.2f}",
            *(f"{fit.free_energy + reference.log_z:.2f}" for fit in fits),
        )


def cost_of_low_rank() -> None:
    """Each fit has the same number of steps, and its certificate is included."""
    row("d", "CPU ms an evaluation", "peak MB")
    for dimension in (1000, 4000, 16_000, 64_000):
        inputs = np.random.default_rng(0).normal(size=(200, dimension))
        problem = bp.problem("classification", inputs, inputs[:, :100].sum(axis=1) > 0)
        tracemalloc.start()
        bp.certify(bp.fit(problem, "vb-low-rank", iterations=20))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        start = time.process_time()
        bp.certify(posterior := bp.fit(problem, "vb-low-rank", iterations=20))
        each = (time.process_time() - start) / posterior.diagnostics["evaluations"]
        row(dimension, f"{1e3 * each:.1f}", f"{peak / 1e6:.0f}")


if __name__ == "__main__":
    for table in (
        against_independent_answers,
        gaussian_rivals,
        cost_of_low_rank,
        nested_against_its_stated_error,
        unadjusted_bias,
        starts_on_a_matrix,
    ):
        table()
        print()
