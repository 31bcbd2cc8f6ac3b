"""How this folder was made, by the first code that saved posteriors in format 2.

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


def keep(name, posterior, certificate, new):
    bp.save(posterior, f"posteriors/{name}.npz", certificate)
    loaded = bp.load(f"posteriors/{name}.npz")
    expected = {
        "inputs": new.to_dict("list"),
        "certificate": certificate and dataclasses.asdict(certificate),
        "mean": loaded.mean,
        "sample": loaded.sample(3, seed=1),
        "decision_function": loaded.decision_function(new),
        "predict": loaded.predict(new),
    }
    Path(f"posteriors/{name}.json").write_text(json.dumps(expected, default=np.ndarray.tolist))


def command(line):
    subprocess.run([Path(sys.executable).with_name("bench-pacvb"), *line.split()], check=True)


table = pd.DataFrame({"dose": rng.normal(size=120), "age": rng.normal(size=120)}).round(2)
state = np.where(table["dose"] + 0.3 * rng.normal(size=120) > 0, "ill", "well")
reordered = table[["age", "dose"]][:5]
one = bp.fit(bp.problem("classification", table, state), "vb-full").draw(seed=0)
keep("classification-draw", one, bp.certify(one), reordered)

users, films = rng.integers(6, size=(2, 120))
ids = pd.DataFrame({"user": [f"u{user}" for user in users], "film": 10 + films})
stars = 1 + (films + users % 2) / 2
matrix = bp.problem("factorization", ids, stars, rank=1, label_range=(1, 5))
fitted = bp.fit(matrix, "vb-cavi", sweeps=3)
new_ids = pd.DataFrame({"film": [12, 15, 99], "user": ["u1", "stranger", "u4"]})
keep("factorization-ids", fitted, bp.certify(fitted), new_ids)

votes = pd.DataFrame({name: np.where(table[name] > 0, "ill", "well") for name in table})
weighted = bp.fit(bp.problem("aggregation", votes, state, lam=5), "exact")
keep("aggregation-weights", weighted, bp.certify(weighted), votes[:5])

stream = bp.problem("online", table, table["dose"].clip(-1, 2), label_range=(-1, 2))
keep("online-gaussian", bp.fit(stream, "sva"), None, reordered)

table.insert(0, "patient_id", [f"p{row // 2}" for row in range(120)])
table["genotype"] = rng.choice(["AA", "Aa", "aa"], 120)
table["seen"] = rng.permutation(pd.date_range("2024-01-01", periods=120))
table.loc[:4, "age"] = -999
table.assign(state=state).to_csv("training.csv", index=False)
ids.assign(rating=stars).to_csv("ratings.csv", index=False)
Path("rows.csv").write_text(
    "genotype,patient_id,seen,age,dose\nAA,p1,2024-02-01,0.5,1\nAa,p1,2024-02-01,0.5,1\n"
    "aa,007,2024-03-15,-999,-0.4\nAb,,,0,0.1\n"
)
Path("files/new.csv").write_text("film,user\n12.0,u1\n15,stranger\n99,u4\n")
command("fit training.csv --keep seen --missing -999 --deploy draw --lam 100 --save posterior.npz")
command("predict posterior.npz rows.csv --out predictions.csv")
command("fit ratings.csv --label-range 1 5 --rank 1 --save files/ratings.csv.npz")
command("predict files/ratings.csv.npz files/new.csv --out files/ratings.csv")
Path("training.csv").unlink()
Path("ratings.csv").unlink()
