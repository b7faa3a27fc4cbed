"""What always giving the commonest label set would score."""

import numpy as np
from scipy import sparse

from ._fold import Scoring, fixed_responses, score_fold
from ._labels import count_sets
from ._problems import Problem
from ._verdicts import finite


def score_baseline(problem: Problem, scoring: Scoring) -> dict[str, float | None]:
    """Return the mean over folds of each metric of predicted sets."""
    folds = []
    for train, test in problem.folds:
        Y_train, sets = problem.Y[train], count_sets(problem.Y[train])
        commonest = np.isin(
            np.arange(Y_train.n_labels), max(sets, key=sets.__getitem__, default=())
        )
        answers = sparse.csr_array(commonest[None])[np.zeros(len(test), int)]
        responses = fixed_responses(answers, None, scoring)
        folds.append(score_fold(responses, Y_train, problem.Y[test], scoring)["scores"])
    return {metric: finite(np.mean([fold[metric] for fold in folds])) for metric in folds[0]}
