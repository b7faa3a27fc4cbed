"""The probabilistic classifier chain."""

from ...learners import Learner
from ...runtime import Seed
from ._fitting import LabelOrder
from ._searched import SearchedChain


class ProbabilisticChain(SearchedChain):
    """A chain of classifiers, searched for its most probable set (Dembczyński et al. 2010).

    Each label's classifier learns from X and the true labels before it, so their product is a
    distribution over label sets. Its queries are exact for up to 14 labels with ``Logistic`` or
    ``LogisticRegression``, and up to 10 with other learners. Beyond that, marginals, F1 decisions
    and conditioning are repeatable estimates.

    Under ``Logistic(C="auto")``, earlier labels get a lighter penalty than a strong one chosen for
    X. A fixed C applies to every input, as in the paper.

    An unknown training cell is no target. As an input to later classifiers it stands for its
    probability given X, which approximates summing it out and is no part of the paper.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        The base learner. The default is ``Logistic()``.
    label_order : list of L label names or column numbers, optional
        The sequence of the chain; by default, that of Y's columns. Outputs always follow Y.
    search : {"auto", "exact", "epsilon", "beam", "greedy"}, default="auto"
        How ``predict`` serves exact match. "auto" gives the joint's ``mode()``: it widens a beam
        until the answer is proven, which is sure to happen if the labels are few, as above, or the
        best set is likelier than 1/1024. "exact" goes on to 262,144 prefixes a row, and raises an
        error rather than give an unproven answer.
    beam_width : int, default=15
        How many prefixes "beam" keeps at each label. 1 is greedy.
    epsilon : float, default=0.05
        "epsilon" follows every prefix likelier than this and finishes the others greedily. 0 is
        exact, and 0.5 is greedy.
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
        search: str = "auto",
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
