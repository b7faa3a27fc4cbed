"""Reading answers in one shape from any fitted scikit-learn estimator."""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from ..distributions import LabelDistribution
from ..runtime import Rows, is_pipeline


def final_step(model: BaseEstimator, X: Rows) -> tuple[BaseEstimator, Rows]:
    """Look inside pipelines and searches, and return the last estimator with the X that it sees."""
    while True:
        if is_pipeline(model):
            for _, step in model.steps[:-1]:
                if hasattr(step, "transform"):
                    X = step.transform(X)
            model = model[-1]
        elif hasattr(model, "best_estimator_") and not hasattr(model, "predict_joint"):
            model = model.best_estimator_
        else:
            return model, X


def joint_of(model: BaseEstimator, X: Rows) -> LabelDistribution | None:
    """Return the model's distribution over label sets, or None if it has none."""
    model, X = final_step(model, X)
    return model.predict_joint(X) if hasattr(model, "predict_joint") else None


def probabilities_of(model: BaseEstimator, X: Rows) -> np.ndarray | None:
    """Return each label's probability as (n, L), or None if the model gives none."""
    if not hasattr(model, "predict_proba"):
        return None
    answer = model.predict_proba(X)
    if isinstance(answer, list):
        # One (n, classes) array a label, in which a constant label has a single column.
        columns = zip(answer, model.classes_, strict=True)
        return np.column_stack([part @ (np.asarray(classes) == 1) for part, classes in columns])
    return answer.toarray() if sparse.issparse(answer) else np.asarray(answer, float)


def ranking_of(model: BaseEstimator, X: Rows) -> np.ndarray | None:
    """Return probabilities or, failing that, decision values as (n, L), or None."""
    if not hasattr(model, "predict_proba") and hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(X), float)
    return probabilities_of(model, X)
