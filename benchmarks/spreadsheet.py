"""The path from a tagged file to predictions: ``python -m benchmarks.spreadsheet [PART...]``.

The parts are accuracy, embed, scale and mistags. Each is published under its own name.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import jointlabel as jl

from ._common import publish, reference_folds, reference_learner, table

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


def cross_validate(model, X, Y, n_folds):
    """Return the mean exact match in percent, and the processor seconds of a fold."""
    start, matches = time.process_time(), []
    for train, test in reference_folds(len(Y), n_folds):
        predicted = model.fit(X.iloc[train], Y[train]).predict(X.iloc[test])
        matches.append((predicted == Y[test]).all(axis=1).mean())
    return f"{100 * np.mean(matches):.1f}", f"{(time.process_time() - start) / n_folds:.1f}"


def tagger(**settings):
    """What ``train --method maxent`` fits. Its held-out score does not change the saved model."""
    return jl.Tagger("maxent", hold_out=False, **settings)


def accuracy(options):
    data = jl.read("banking")
    words_and_letters = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    peers = {
        "scikit-learn: word and character TF-IDF, `LinearSVC(C=10)`": make_pipeline(
            words_and_letters, OneVsRestClassifier(LinearSVC(C=10, random_state=0))
        ),
        "scikit-learn: word TF-IDF, logistic regression": make_pipeline(
            TfidfVectorizer(), OneVsRestClassifier(reference_learner())
        ),
    }
    rows = [("`train --method maxent`", *cross_validate(tagger(), data.X, data.Y, options.folds))]
    for name, peer in peers.items():
        rows.append((name, *cross_validate(peer, data.X["text"], data.Y, options.folds)))
    return banking_table(rows, options)


def embed(options):
    data = jl.read("banking")
    result = cross_validate(tagger(embed=EMBEDDER), data.X, data.Y, options.folds)
    return banking_table([(f"`train --method maxent --embed {EMBEDDER}`", *result)], options)


def banking_table(rows, options):
    return table([f"banking, {options.folds} folds", "Exact match", "Seconds a fold"], rows)


def write_tickets(path, n_rows, seed, n_tags=50):
    """Generate texts of about 15 words. Tags come in topics, and most show in a word or two."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    syllables = [c + v for c in "bcdfghklmnprstvwz" for v in "aeiou"]
    words = np.array(
        ["".join(world.choice(syllables, world.integers(1, 5))) for _ in range(30_000)]
    )
    common = 1 / np.arange(1, len(words) + 1)
    cues = world.choice(np.arange(200, 8000), (n_tags, 30))
    topics = world.dirichlet(np.full(n_tags, 0.08), 20).cumsum(axis=1)
    for start in range(0, n_rows, 50_000):
        size, lines = min(50_000, n_rows - start), []
        filler = rng.choice(len(words), (size, 18), p=common / common.sum())
        for row in range(size):
            drawn = topics[rng.integers(len(topics))].searchsorted(rng.random(1 + rng.poisson(1.2)))
            tags = np.unique(drawn)
            shown = np.repeat(tags, rng.choice(3, len(tags), p=[0.04, 0.56, 0.4]))
            chosen = [
                *filler[row, : rng.integers(6, 19)],
                *cues[shown, rng.integers(30, size=len(shown))],
            ]
            text = " ".join(words[rng.permutation(chosen)])
            lines.append((f"T{start + row:07}", text, ";".join(f"tag{tag}" for tag in tags)))
        frame = pd.DataFrame(lines, columns=["id", "text", "tags"])
        frame.to_csv(path, mode="a" if start else "w", header=not start, index=False)


def measure(*arguments):
    """Run a command on one thread, and return its processor seconds and peak memory."""
    command = [sys.executable, "-m", "jointlabel", *map(str, arguments)]
    with subprocess.Popen(command, stdout=sys.stderr, env=os.environ | ONE_THREAD) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{usage.ru_utime + usage.ru_stime:.0f}", f"{peak / 1e9:.2f}"


def scale(options):
    n, rows = options.rows, []
    with tempfile.TemporaryDirectory() as folder:
        old, new, model, out = (Path(folder, name) for name in ("a.csv", "b.csv", "m", "out.csv"))
        write_tickets(old, n, seed=1)
        cost = measure("train", old, "--labels", "tags", "--method", "maxent", "-o", model)
        rows.append(("`train --method maxent`, with its held-out score", f"{n:,}", *cost))
        for n_new in (n, 10 * n):
            write_tickets(new, n_new, seed=2)
            rows.append(("`predict`", f"{n_new:,}", *measure("predict", model, new, "-o", out)))
    return table(["Generated short texts, 50 tags", "Rows", "Processor seconds", "Peak GB"], rows)


def mistags(options):
    data, rows = jl.read("banking"), []
    n_spoilt = len(data.Y) // 20
    for title, adds, drops in [
        ("One tag added or dropped", (0, 2), (1, 3)),
        ("One tag swapped for another", range(4), range(4)),
    ]:
        rng, Y = np.random.default_rng(0), data.Y.copy()
        spoilt = rng.choice(np.flatnonzero(Y.any(axis=1)), n_spoilt, replace=False)
        for turn, row in enumerate(spoilt):
            on, off = np.flatnonzero(Y[row]), np.flatnonzero(Y[row] == 0)
            Y[row, rng.choice(off)] = turn % 4 in adds
            Y[row, rng.choice(on)] = turn % 4 not in drops
        hits = tagger().audit(data.X, Y).index.isin(spoilt)
        rows.append((title, *(hits[:count].sum() for count in (20, n_spoilt, 2 * n_spoilt))))
    rows.append(("By chance", *(f"{k / 20:.0f}" for k in (20, n_spoilt, 2 * n_spoilt))))
    heads = [f"Among the first {count}" for count in (20, n_spoilt, 2 * n_spoilt)]
    return table([f"`audit` of banking, with {n_spoilt} rows spoilt at random", *heads], rows)


PARTS = {part.__name__: part for part in (accuracy, embed, scale, mistags)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--rows", type=int, default=100_000, help="training rows, for scale")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    for name in options.parts or PARTS:
        publish(f"spreadsheet-{name}", PARTS[name](options))


if __name__ == "__main__":
    main()
