"""How these pickles were made, by release 0ce0b17, in this folder. Never run it here again."""

import json
from pathlib import Path

import joblib
import numpy as np

import bench_pacvb as bp

rng = np.random.default_rng(0)
X = (rng.normal(size=(40, 2)) * [1, 3] + [0, 5]).round(2)
words = np.where(X[:, 0] + 0.3 * rng.normal(size=40) > 0, "yes", "no")
numbers = (2 + X @ [1, -0.1]).clip(0, 4)
models = {
    "classifier": bp.GibbsClassifier().fit(X, words),
    "scaled": bp.GibbsClassifier(lam="bound", prior_fraction=0.2).fit(X, words),
    "sampled": bp.GibbsClassifier("smc", settings={"particles": 64}).fit(X, words),
    "ranker": bp.GibbsRanker().fit(X, words),
    "regressor": bp.GibbsRegressor(label_range=(0, 4), prior_fraction=0.2).fit(X, numbers),
}
joblib.dump(models, "models.joblib", compress=9)
expected = {
    name: {"predict": model.predict(2 * X).tolist(), "certificate": model.certificate_.value}
    for name, model in models.items()
}
Path("expected.json").write_text(json.dumps({"inputs": (2 * X).tolist(), **expected}) + "\n")
