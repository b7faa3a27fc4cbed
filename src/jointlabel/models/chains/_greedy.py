"""The classifier chain."""

from ...learners import Learner
from ...runtime import Seed
from ._fitting import LabelOrder
from ._searched import SearchedChain


class ClassifierChain(SearchedChain):
    """A chain of classifiers, each reading the guesses before it (Read et al. 2009).

    It is fitted like ``ProbabilisticChain`` and has the same joint, but ``predict`` takes the
    likelier value of each label in turn, which need not give the most probable set.
    ``predict_proba`` gives marginals, never the probabilities along that one path.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        The base learner. The default is ``Logistic()``.
    label_order : list of L label names or column numbers, optional
        The sequence of the chain; by default, that of Y's columns. Outputs always follow Y.
    search : {"greedy", "auto", "exact", "epsilon", "beam"}, default="greedy"
    beam_width : int, default=15
    epsilon : float, default=0.05
        How ``predict`` serves exact match. See ``ProbabilisticChain``.
    objective : {"exact_match", "hamming", "f1"}, default="exact_match"
        The score that ``predict`` serves.
    n_jobs : int, optional
        The number of joblib workers.
    random_state : int or RandomState, default=0
        Seeds a base learner that has no seed of its own.
    """

    def __init__(
        self,
        estimator: Learner | None = None,
        *,
        label_order: LabelOrder = None,
        search: str = "greedy",
        beam_width: int = 15,
        epsilon: float = 0.05,
        objective: str = "exact_match",
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.label_order = label_order
        self.search = search
        self.beam_width = beam_width
        self.epsilon = epsilon
        self.objective = objective
        self.n_jobs = n_jobs
        self.random_state = random_state
