"""How posteriors/, files/ and report/ were made, by release 0ce0b17, in this folder.

Never run it here again: the point of these files is that old code wrote them.
"""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bench_pacvb as bp

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 2)).round(2)
words = np.where(X[:, 0] + 0.3 * rng.normal(size=40) > 0, "yes", "no")
numbers = (2 + X @ [1, -0.5]).clip(0, 4)
positions = tuple(rng.integers(3, size=(2, 40)))
votes, guesses = rng.choice(["yes", "no"], (40, 3)), 4 * rng.random((40, 3)).round(2)
RANGE = {"label_range": (0, 4)}


def keep(name, posterior, inputs):
    has_bound = posterior.kl is not None and posterior.problem.certificate_refusal is None
    certificate = bp.certify(posterior, allow_estimate=True) if has_bound else None
    bp.save(posterior, f"posteriors/{name}.npz", certificate)
    loaded = bp.load(f"posteriors/{name}.npz")
    new = tuple(part[:5] for part in inputs) if isinstance(inputs, tuple) else inputs[:5]
    expected = {
        "inputs": new,
        "certificate": certificate and dataclasses.asdict(certificate),
        "mean": loaded.mean,
        "sample": loaded.sample(3, seed=1),
    }
    if name != "aggregation-losses":
        expected["decision_function"] = loaded.decision_function(new)
        expected["predict"] = loaded.predict(new)
    if posterior.problem.classes is not None:
        expected["predict_proba"] = loaded.predict_proba(new)
    Path(f"posteriors/{name}.json").write_text(json.dumps(expected, default=np.ndarray.tolist))


def chains(problem):
    return bp.Chains(problem, problem.prior.sample(16).reshape(2, 8, -1))


def command(line):
    subprocess.run([Path(sys.executable).with_name("bench-pacvb"), *line.split()], check=True)


linear = bp.problem("classification", X, words, classes=("yes", "no"))
keep("classification-full", bp.fit(linear, "vb-full"), X)
keep("classification-smc", bp.fit(linear, "smc", particles=32, effort=0.01), X)
keep("classification-chains", chains(bp.problem("classification", X, words == "yes")), X)
hinge = bp.problem("classification", X, 1 * (words == "yes"), loss="hinge")
keep("classification-diagonal", bp.fit(hinge, "vb-diagonal"), X)
keep("ranking-isotropic", bp.fit(bp.problem("ranking", X, words), "vb-isotropic"), X)
keep(
    "regression-exact", bp.fit(bp.problem("regression", X, numbers, centre=2, **RANGE), "exact"), X
)
keep("regression-sparse", chains(bp.problem("regression", X, numbers, prior="sparse")), X)
keep("aggregation-votes", bp.fit(bp.problem("aggregation", votes, words), "exact"), votes)
guessed = bp.problem("aggregation", guesses, numbers, **RANGE)
keep("aggregation-numbers", bp.fit(guessed, "exact"), guesses)
losses = bp.problem("aggregation", guesses, None, loss_bound=4)
keep("aggregation-losses", bp.fit(losses, "exact"), guesses)
stars = bp.problem("factorization", positions, numbers, rank=2, prior_mean=2, **RANGE)
keep("factorization-cavi", bp.fit(stars, "vb-cavi", sweeps=3), positions)
keep("factorization-chains", chains(stars), positions)
bits = bp.problem("factorization", positions, words, loss="hinge", rank=1, offsets=True)
keep("factorization-one-bit", bp.fit(bits, "vb-cavi", sweeps=3), positions)

table = pd.DataFrame({"dose": rng.normal(50, 9, 200).round(), "ward": rng.choice(list("abc"), 200)})
table["level"] = (table["dose"] / 9 + 2 * (table["ward"] == "b")).round(2)
table["state"] = np.where(table["level"] > 6.2, "ill", "well")
table.to_csv("files/training.csv", index=False)
users, films = rng.integers(6, size=(2, 200))
lines = (f"u{u}::f{f}::{1 + (f + u % 2) / 2}::0\n" for u, f in zip(users, films, strict=True))
Path("files/training.dat").write_text("".join(lines))
Path("files/new.csv").write_text("ward,dose\nb,55\nA,40\nunseen,70\nc,NA\n,50\n")
Path("files/new.dat").write_text("u1::f2::0::0\nstranger::f5::0::0\nu4::unseen::0::0\n")
for name, suffix, flags in [
    ("classes", "csv", "--drop level --lam 100"),
    ("ranks", "csv", "--drop level --lam 100 --problem ranking"),
    ("numbers", "csv", "--label level --drop state --label-range 0 12 --lam 500"),
    ("ratings", "dat", "--label-range 1 5 --rank 1"),
]:
    command(f"fit files/training.{suffix} {flags} --save files/{name}.npz")
    command(f"predict files/{name}.npz files/new.{suffix} --out files/{name}.csv")
    Path(f"files/{name}.npz").rename(f"files/{name}.{suffix}.npz")
Path("files/training.csv").unlink()
Path("files/training.dat").unlink()

for name, backend, flags in ("packed", "vb-full", "--pack"), ("loose", "vb-diagonal", ""):
    suite = Path(f"{name}.toml")
    suite.write_text(
        f'backends = ["{backend}", "gibbs"]\nbaselines = ["constant"]\nfigures = ["risk"]\n'
        '[[cases]]\nproblem = "classification"\ndata = "spect"\n'
    )
    command(f"report --suite {suite} --out report --jobs 0 {flags}")
    suite.unlink()
command("report --no-run --out report")
for large in Path("report/figures").glob("*.pdf"):
    large.unlink()
