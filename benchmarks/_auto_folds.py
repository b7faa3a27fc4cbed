"""One run of ``auto`` through the reference folds, shared by the benchmarks that report on it."""

import hashlib
import time
from functools import cache
from pathlib import Path

import numpy as np
from joblib import Memory, Parallel, delayed

import jointlabel as jl
from jointlabel.runtime import take_rows

from ._common import RESULTS, load, reference_folds


@cache
def fold_results(name):
    """Return each fold's results. They are kept until the package's source changes."""
    source = sorted(Path(jl.__file__).parent.rglob("*.py"))
    version = hashlib.sha256(b"".join(path.read_bytes() for path in source)).hexdigest()
    run = Memory(RESULTS.parent / "auto_folds", verbose=0).cache(_run_fold)
    return Parallel(n_jobs=2)(delayed(run)(name, fold, version) for fold in range(10))


def _run_fold(name, fold, version):
    X, Y = load(name)
    train, test = reference_folds(len(Y))[fold]
    X_train, X_test = take_rows(X, train), take_rows(X, test)
    if hasattr(X, "columns"):
        features = jl.TableFeatures().fit(X_train)
        X_train, X_test = features.transform(X_train), features.transform(X_test)
    start = time.process_time()
    model = jl.Auto().fit(X_train, Y[train])
    results = {"seconds": time.process_time() - start}
    for method, fitted in {"auto": model, "maxent": jl.MaxEnt().fit(X_train, Y[train])}.items():
        sets, chances = fitted.predict_joint(X_test).top_k(1)
        results[method] = chances[:, 0], (sets[:, 0] == Y[test]).all(axis=1)
    results["triage"] = jl.Triage().fit(model.held_out_confidence_, model.held_out_correct_)
    return results


def pooled(folds, method):
    """Return the confidence and correctness of all test rows."""
    return tuple(map(np.concatenate, zip(*(fold[method] for fold in folds), strict=True)))
