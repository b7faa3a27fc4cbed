"""Label powerset."""

from ...learners import Learner
from ...runtime import Seed
from ._smoothed import SmoothedPowerset


class LabelPowerset(SmoothedPowerset):
    """One multiclass classifier, in which each label set of the training rows is a class.

    It takes up to 5,000 distinct sets.

    Parameters
    ----------
    estimator : multiclass classifier with ``predict_proba``, optional
        The base learner. The default is ``Logistic()``.
    unseen_share : float or "auto", default="auto"
        The probability set aside for independent labels, so that no set is impossible. "auto" is
        the Good–Turing estimate of how often a new row's set is no class, up to a half. 0 gives
        the published method, which predicts only its classes.
    objective : {"exact_match", "hamming", "f1"}, default="exact_match"
        The score that ``predict`` serves.
    n_jobs : int, optional
        The number of joblib workers for prediction.
    random_state : int or RandomState, default=0
        Seeds a base learner that has no seed of its own.
    """

    def __init__(
        self,
        estimator: Learner | None = None,
        *,
        unseen_share: float | str = "auto",
        objective: str = "exact_match",
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.unseen_share = unseen_share
        self.objective = objective
        self.n_jobs = n_jobs
        self.random_state = random_state
