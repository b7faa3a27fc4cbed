"""The pruned problem transformation."""

from ...learners import Learner
from ...runtime import Seed
from ._pruning import Pruning
from ._smoothed import SmoothedPowerset


class PrunedPowerset(SmoothedPowerset):
    """Label powerset, after rows with rare sets are split into common subsets (Read 2008).

    Each such row gives way to one copy for each subset chosen, the largest and then the commonest
    first, and is dropped if it has none. If no set is common, none is pruned. ``predict`` gives the
    most probable set, where Mulan's PPT puts a threshold on each label.

    Parameters
    ----------
    estimator : multiclass classifier with ``predict_proba``, optional
        The base learner. The default is ``Logistic()``.
    min_count : int, default=4
        The fewest rows, by weight, that a set needs to be kept. It is the paper's p plus 1.
    max_subsets : int, optional
        The most copies of a row. 0 drops every row with a rare set.
    min_subset_size : int, default=1
        The fewest labels in a copy.
    disjoint : bool, default=True
        Whether a row's copies must share no label. With False, ``max_subsets=b`` is rule A of
        pruned sets (Read et al. 2008), and ``min_subset_size=b + 1`` is rule B.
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
        min_count: int = 4,
        max_subsets: int | None = None,
        min_subset_size: int = 1,
        disjoint: bool = True,
        unseen_share: float | str = "auto",
        objective: str = "exact_match",
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.min_count = min_count
        self.max_subsets = max_subsets
        self.min_subset_size = min_subset_size
        self.disjoint = disjoint
        self.unseen_share = unseen_share
        self.objective = objective
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _pruning(self) -> Pruning:
        return Pruning(self.min_count, self.max_subsets, self.min_subset_size, self.disjoint)
