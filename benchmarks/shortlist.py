"""The shortlist method: beside omikuji and napkinXC, beside auto's blend, and at scale.

Each run has a fresh process, on one thread, and keeps its result under ``build/figures``. A run
with a result there is not repeated, so delete ``shortlist-*.json`` to measure afresh.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_limits

import jointlabel as jl
from jointlabel.labels import Labels
from jointlabel.learners.retrieval import gather, scatter

from ._common import RESULTS, publish, reference_folds, table

TOP = 20
SCALES = [(40_000, 5000), (100_000, 5000), (100_000, 500_000)]


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def calibration_error(chances, right):
    """Return the expected calibration error over ten bins of equal width."""
    bins = np.minimum(10 * chances, 9).astype(int)
    return np.abs(np.bincount(bins, chances - right)).sum() / len(chances)


def micro_f1(truth, sets):
    sets.resize(truth.shape)
    return 200 * truth.multiply(sets).sum() / (truth.sum() + sets.sum())


def ranking_scores(truth, labels, chances):
    """Score rankings (n, TOP). The best threshold is chosen on these very rows."""
    hits, sizes = gather(truth, labels), np.diff(truth.indptr)
    discounts = 1 / np.log2(np.arange(2, 7))
    found = hits.ravel()[np.argsort(-chances.ravel())].cumsum()
    return {
        "P@1": 100 * hits[:, 0].mean(),
        "nDCG@5": 100 * np.mean(hits[:, :5] @ discounts / discounts.cumsum()[sizes.clip(1, 5) - 1]),
        "best F1": np.max(200 * found / (np.arange(len(found)) + 1 + sizes.sum())),
        "top error": calibration_error(chances[:, 0], hits[:, 0]),
    }


def joint_scores(model, X, truth):
    answer, seconds = timed(model.answer, X, top_labels=TOP)
    scores = ranking_scores(truth, answer.top_labels, answer.top_probabilities)
    scores["F1"] = micro_f1(truth, answer.sets)
    right = Labels(truth).matches(answer.sets)
    return scores | {
        "F1 for F1": micro_f1(truth, model.answer(X, "f1").sets),
        "exact": 100 * right.mean(),
        "set error": calibration_error(answer.confidence, right),
        "row ms": 1000 * seconds / truth.shape[0],
    }


def catalogue(part, **options):
    folder = Path(os.environ["JOINTLABEL_DATA"]) / "tib-sid"
    return jl.read(folder / f"{part}.csv.xz", "tags", **{k: folder / v for k, v in options.items()})


def megabytes(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6


def warm_up():
    """Compile the kernels, which an installation does only once."""
    texts = [f"word{row % 7} text{row % 300}" for row in range(600)]
    model = jl.make_model("shortlist").fit(texts, [text.split() for text in texts])
    model.answer(texts[:9], "f1", top_labels=TOP)


def run_ours(folder, **options):
    """Do what plain ``jointlabel train`` does."""
    warm_up()
    tagger, seconds = timed(jl.Tagger().fit, catalogue("train", **options))
    jl.save(tagger, Path(folder) / "model.jl")
    dev = catalogue("dev")
    scores = joint_scores(tagger, dev.X, dev.labels.align(tagger.label_names_).on)
    return scores | {"fit s": seconds, "file MB": megabytes(folder)}


def run_peer(train_and_rank, folder):
    train, dev = catalogue("train"), catalogue("dev")
    words = TfidfVectorizer(max_features=200_000, min_df=2, sublinear_tf=True, dtype=np.float32)
    X, fit_features = timed(words.fit_transform, train.X["text"])
    rows, row_features = timed(words.transform, dev.X["text"])
    rank, seconds = train_and_rank(X.sorted_indices(), train.labels.on, folder)
    found, row_seconds = timed(rank, rows)
    pairs = np.array([(list(row) + [(-1, 0.0)] * TOP)[:TOP] for row in found])
    truth = dev.labels.align(train.labels.label_names).on
    return ranking_scores(truth, pairs[:, :, 0].astype(int), pairs[:, :, 1].clip(0, 1)) | {
        "fit s": fit_features + seconds,
        "row ms": 1000 * (row_features + row_seconds) / len(found),
        "file MB": megabytes(folder),
    }


def cells(X):
    for start, stop in zip(X.indptr, X.indptr[1:], strict=False):
        yield list(zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True))


def omikuji(X, Y, folder):
    from omikuji import Model

    with tempfile.NamedTemporaryFile("w") as file:
        print(*X.shape, Y.shape[1], file=file)
        for labels, row in zip(cells(Y), cells(X), strict=True):
            tags = ",".join(str(label) for label, _ in labels)
            print(tags, *(f"{column}:{value:.5f}" for column, value in row), file=file)
        file.flush()
        model, seconds = timed(Model.train_on_data, file.name, n_threads=1)
    model.save(folder)
    model.densify_weights(n_threads=1)  # As its own command line does, to predict faster.
    model.init_prediction_thread_pool(1)
    return lambda rows: [model.predict(row, top_k=TOP) for row in cells(rows)], seconds


def napkinxc(X, Y, folder):
    from napkinxc.models import PLT

    model = PLT(folder, threads=1, seed=0)
    _, seconds = timed(model.fit, X, [[label for label, _ in row] for row in cells(Y)])
    model.load()
    return partial(model.predict_proba, top_k=TOP), seconds


def run_on_numbers(model, X, Y, train, test):
    warm_up()
    _, seconds = timed(model.fit, X[train], Y[train])
    return joint_scores(model, X[test], Y[test]) | {"fit s": seconds}


def run_public(name, method, folder):
    data = jl.read(name)
    model = jl.make_model(method)
    if method == "auto":
        model.for_labels = lambda *sizes: model  # The blend, whatever the number of labels.
    [fold] = reference_folds(len(data.labels), 1)
    return run_on_numbers(model, data.X, data.labels.on, *fold)


def generate(n_rows, n_labels, n_features=50_000):
    """Give each row five labels of one topic, and some of each label's and the topic's features."""
    rng = np.random.default_rng(0)
    topics = rng.integers(n_labels // 50, size=(n_rows, 1))
    labels = 50 * topics + (50 * rng.random((n_rows, 5)) ** 2).astype(int)
    own = rng.integers(n_features, size=(n_labels, 4))[labels].reshape(n_rows, -1)
    shared = rng.integers(n_features, size=(n_labels // 50, 10))[topics[:, 0]]
    columns = np.hstack([own, shared, rng.integers(n_features, size=(n_rows, 10))])
    X = scatter(np.where(rng.random(columns.shape) < 0.6, columns, -1), 1.0, n_features)
    return X.tocoo().tocsr().sign(), scatter(labels, 1.0, n_labels).tocoo().tocsr().sign()


def run_generated(n_rows, n_labels, folder):
    X, Y = generate(n_rows + 2000, n_labels)
    model = jl.make_model("shortlist")
    scores = run_on_numbers(model, X, Y, np.arange(n_rows), np.arange(n_rows, n_rows + 2000))
    jl.save(model, Path(folder) / "model.jl")
    return scores | {"file MB": megabytes(folder)}


TITLES = {
    "P@1": "P@1",
    "nDCG@5": "nDCG@5",
    "exact": "Exact match",
    "F1": "Micro F1 of the likeliest set",
    "F1 for F1": 'Micro F1, `objective="f1"`',
    "best F1": "Micro F1 at the best threshold",
    "top error": "Calibration error, top label",
    "set error": "Calibration error, set",
    "fit s": "Seconds to train",
    "row ms": "Milliseconds a row",
    "peak GB": "Peak memory, GB",
    "file MB": "Model, MB",
}
DIGITS = {"top error": 3, "set error": 3, "fit s": 0, "row ms": 2, "file MB": 0}
TABLES = {
    "peers": {
        "`shortlist`, names": partial(run_ours, label_names="names.csv"),
        "`shortlist`, ids": run_ours,
        "omikuji": partial(run_peer, omikuji),
        "napkinXC": partial(run_peer, napkinxc),
    },
    "switch": {
        f"{name}, {title}": partial(run_public, name, method)
        for name in ("bibtex", "delicious")
        for title, method in (("blend", "auto"), ("`shortlist`", "shortlist"))
    },
    "scale": {f"{n:,} rows, {L:,} labels": partial(run_generated, n, L) for n, L in SCALES},
}


def result_path(name, column):
    return RESULTS / f"shortlist-{name}-{column}.json"


def run_one(name, column, folder=None):
    with threadpool_limits(1), tempfile.TemporaryDirectory() as temporary:
        scores = list(TABLES[name].values())[column](folder or temporary)
    unit = 1e9 if sys.platform == "darwin" else 1e9 / 1024
    scores["peak GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    RESULTS.mkdir(parents=True, exist_ok=True)
    result_path(name, column).write_text(json.dumps({k: float(v) for k, v in scores.items()}))


def report(name, run_missing):
    measured = {}
    for column, title in enumerate(TABLES[name]):
        if run_missing and not result_path(name, column).exists():
            command = [sys.executable, "-m", __spec__.name, name, "--column", str(column)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        if result_path(name, column).exists():
            measured[title] = json.loads(result_path(name, column).read_text())
    columns = measured.values()
    shown = ("P@1", "fit s", "row ms", "peak GB", "file MB") if name == "scale" else TITLES
    rows = [
        [TITLES[key], *(f"{c[key]:.{DIGITS.get(key, 1)}f}" if key in c else "" for c in columns)]
        for key in shown
        if any(key in column for column in columns)
    ]
    publish(f"shortlist_{name}", table(["", *measured], rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--column", type=int, help="run only this column, in this process")
    parser.add_argument("--keep", help="an empty folder in which to keep that column's model")
    parser.add_argument("--only-measured", action="store_true", help="run nothing new")
    arguments = parser.parse_args()
    for name in arguments.tables:
        if arguments.column is None:
            report(name, not arguments.only_measured)
        else:
            run_one(name, arguments.column, arguments.keep)


if __name__ == "__main__":
    main()
