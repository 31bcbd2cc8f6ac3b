"""Print the gaps between the two estimates of log Z that docs/brackets.md gives."""

import numpy as np

import bench_pacvb as bp
from bench_pacvb.references import references

ENTRIES = tuple(np.indices((60, 64)).reshape(2, -1))

DNA = references()["dna/classification/zero-one"].build()
MATRIX = bp.problem(
    "factorization", ENTRIES, np.zeros(60 * 64), rank=3, offsets=True, lam=8.0 * 60 * 64
)

for name, problem in {"dna": DNA, "60 × 64 matrix": MATRIX}.items():
    for seed in range(3):
        limits = bp.bracket(*bp.plant(problem, seed=seed), seed=seed, progress=True)
        gap = limits.backward - limits.forward
        print(f"{name}, seed {seed}: forward {limits.forward:.2f}, gap {gap:.2f}", flush=True)
