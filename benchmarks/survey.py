"""Score and time every method, with its defaults, on the six smaller sets.

Finished folds are kept under build/, so a stopped run goes on where it was. After changing a
method, pass --fresh to run the chosen cells again.
"""

import argparse
import json
import sys
import time
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import jointlabel as jl
from jointlabel.runtime import TooLargeError, atomic_path

from ._common import RESULTS, SMALL_SETS, load, publish, reference_folds, table
from ._published import EXACT_MATCH, SOURCES

CACHE = RESULTS.parent / "survey"
# The title, factor and format of each figure that is given as a mean over the sets.
MEANS = {
    "f1": ("Per-row F1", 100, ".1f"),
    "hamming_loss": ("Hamming loss", 100, ".1f"),
    "log_loss": ("Log-loss", 1, ".2f"),
    "seconds": ("Seconds", 1, ".2f"),
}


def build(method):
    model = jl.make_model(method)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def cache_file(method, name, fold):
    return CACHE / f"{method}_{name.replace('*', '-star')}_{fold}.json"


@cache
def warm_up(method):
    """Run a small problem once in each worker, so that importing and compiling are not timed."""
    X, Y = load("emotions")
    build(method).fit(X[:200], Y[:200]).predict(X[:20])


def measure(method, name, fold):
    X, Y = load(name)
    train, test = reference_folds(len(Y))[fold]
    start = time.process_time()
    model = build(method).fit(X[train], Y[train])
    answers = model.predict(X[test])
    result = {"seconds": time.process_time() - start}
    result |= jl.score(Y[test], answers, metrics=["exact_match", "f1", "hamming_loss"])
    if hasattr(model, "predict_joint"):
        joint = model.predict_joint(X[test])
        result["log_loss"] = -joint.log_prob(Y[test]).mean()
        for metric, objective in (("f1", "f1"), ("hamming_loss", "hamming")):
            result |= jl.score(Y[test], joint.decide(objective), metrics=[metric])
    return result


def run_cell(method, name, n_folds):
    """Return each fold's scores, or a word for why there are none."""
    results = []
    for fold in range(n_folds):
        path = cache_file(method, name, fold)
        if not path.exists():
            try:
                with threadpool_limits(1):
                    warm_up(method)
                    result = measure(method, name, fold)
            except TooLargeError:
                return "refuses"
            except Exception as error:  # The other cells go on, and the exit status tells.
                print(f"{method} failed on {name}, fold {fold}: {error!r}", file=sys.stderr)
                return "failed"
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps(result), "utf-8")
        results.append(json.loads(path.read_text("utf-8")))
    print(f"Finished {method} on {name}", file=sys.stderr)
    return results


def mean_of(metric, folds):
    return np.mean([fold[metric] for fold in folds])


def exact_match(folds):
    return folds if isinstance(folds, str) else f"{100 * mean_of('exact_match', folds):.1f}"


def means(cells):
    if any(isinstance(folds, str) for folds in cells):
        return [""] * len(MEANS)
    return [
        format(factor * np.mean([mean_of(metric, folds) for folds in cells]), style)
        if metric in cells[0][0]
        else ""
        for metric, (_, factor, style) in MEANS.items()
    ]


def survey_table(results, methods, sets):
    rows = []
    for method in methods:
        cells = [results[method, name] for name in sets]
        rows.append([f"`{method}`", *map(exact_match, cells), *means(cells)])
    return table(["Method", *sets, *(title for title, _, _ in MEANS.values())], rows)


def published_table(results, methods, sets):
    def beside_ours(figure, folds):
        if figure is None or isinstance(folds, str):
            return figure or ""
        return f"{figure} ({100 * mean_of('exact_match', folds) - figure:+.1f})"

    rows = [
        [f"`{method}`", source, *(beside_ours(figures.get(s), results[method, s]) for s in sets)]
        for method, (source, figures) in EXACT_MATCH.items()
        if method in methods
    ]
    sources = "\n".join(f"- {key}: {source}." for key, source in SOURCES.items())
    return table(["Method", "Source", *sets], rows), sources


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = jl.list_methods()
    parser.add_argument("--methods", nargs="+", choices=names, default=names, metavar="METHOD")
    parser.add_argument("--sets", nargs="+", default=SMALL_SETS, metavar="SET")
    parser.add_argument("--folds", type=int, choices=range(1, 11), default=10)
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--fresh", action="store_true", help="forget the chosen cells first")
    options = parser.parse_args()

    for name in options.sets:
        load(name)  # A missing set stops the run at once, and is fetched only once.
    cells = [(method, name) for name in options.sets for method in options.methods]
    CACHE.mkdir(parents=True, exist_ok=True)
    if options.fresh:
        for path in (cache_file(*cell, fold) for cell in cells for fold in range(10)):
            path.unlink(missing_ok=True)
    # Workers must import this module by name: a cached function of __main__ cannot be sent.
    from .survey import run_cell

    tasks = (delayed(run_cell)(*cell, options.folds) for cell in cells)
    results = dict(zip(cells, Parallel(options.jobs, batch_size=1)(tasks), strict=True))
    publish("survey", survey_table(results, options.methods, options.sets))
    publish("published", *published_table(results, options.methods, options.sets))
    if "failed" in results.values():
        raise SystemExit("Some methods failed. Their errors are above.")


if __name__ == "__main__":
    main()
