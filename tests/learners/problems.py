import numpy as np
from sklearn.linear_model import LogisticRegression


def problem(n_rows=80, n_features=6, n_targets=3, seed=0):
    """Return features that are half zeros, and noisy linear 0/1 targets."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) * (rng.random((n_rows, n_features)) < 0.5)
    scores = X @ rng.normal(size=(n_features, n_targets))
    return X, (scores + rng.logistic(size=scores.shape) > 0.5).astype(float)


def exact(C=1.0):
    return LogisticRegression(C=C, solver="newton-cg", tol=1e-10)


def objective(X, Y, model, C=1.0):
    scores = (X @ model.coef_.T + model.intercept_).reshape(Y.shape)
    return (np.logaddexp(0, scores) - Y * scores).sum() + (model.coef_**2).sum() / (2 * C)
