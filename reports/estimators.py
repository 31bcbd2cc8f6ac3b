"""Print the tables on the estimators in docs/findings/accuracy.md."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bench_pacvb as bp
from bench_pacvb.data.dataset import load_dataset
from bench_pacvb.data.scaling import with_ones

SPLITS = range(10)
NAMES = ("breast", "credit", "spam")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def on_one_split(name: str, seed: int) -> dict[str, float]:
    data = load_dataset(name)
    X, X_test, y, y_test = train_test_split(
        data.inputs, data.labels, train_size=0.8, random_state=seed
    )
    draw, mean = bp.GibbsClassifier().fit(X, y), bp.GibbsClassifier(deploy="mean").fit(X, y)
    logistic = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(X, y)
    plain = bp.fit(bp.problem("classification", with_ones(logistic[0].transform(X)), y), "vb-full")
    plain_scores = plain.decision_function(with_ones(logistic[0].transform(X_test)))
    return {
        "certificate, draw": draw.certificate_.value,
        "certificate, mean": mean.certificate_.value,
        "test error, draw": 1 - draw.score(X_test, y_test),
        "test error, mean": 1 - mean.score(X_test, y_test),
        "test error, plain posterior mean": np.mean((plain_scores >= 0) != y_test),
        "log loss, draw": log_loss(y_test, draw.predict_proba(X_test)),
        "log loss, logistic regression": log_loss(y_test, logistic.predict_proba(X_test)),
        "AUC, draw": roc_auc_score(y_test, draw.decision_function(X_test)),
        "AUC, plain posterior mean": roc_auc_score(y_test, plain_scores),
    }


def classifier() -> None:
    scores = [[on_one_split(name, seed) for seed in SPLITS] for name in NAMES]
    row("", *(f"`{name}`" for name in NAMES))
    for key in scores[0][0]:
        row(key, *(f"{np.mean([split[key] for split in each]):.3f}" for each in scores))


def regressor() -> None:
    """The noise leaves an R² of 0.98 to the true coefficients."""
    units = (0.001, 1, 1000)
    row("R², features in units of", *units)
    for label, ends in {"no range: the mean": None, "a range: a draw": (-6, 6)}.items():
        scores = []
        for seed in SPLITS:
            rng = np.random.default_rng(seed)
            X = rng.normal(size=(1400, 5))
            y = X.sum(axis=1) * (0.98 / 5) ** 0.5 + rng.normal(size=1400) * 0.02**0.5
            model = bp.GibbsRegressor(label_range=ends)
            scores.append(
                [model.fit(u * X[:400], y[:400]).score(u * X[400:], y[400:]) for u in units]
            )
        row(label, *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


if __name__ == "__main__":
    for table in (classifier, regressor):
        table()
        print()
