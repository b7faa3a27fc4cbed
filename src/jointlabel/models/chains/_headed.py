"""The chain with a maximum-entropy head."""

import numpy as np
from scipy import sparse

from ...distributions import Chain, HeadedLinks, LabelSets
from ...learners import Learner
from ...runtime import Rows, Seed, check_number, require_memory
from ...splits import Groups
from .._registry import METHODS
from ..entropy import MaxEnt
from ._fitting import LabelOrder
from ._searched import SearchedChain


class MaxEntChain(SearchedChain):
    """Maximum entropy for the first few labels, then a chain (Gerniers 2018, section 5.3).

    The head is ``maxent-classic``. ``predict`` takes its most probable set and goes on greedily, as
    in the thesis. The joint is the head's times the chain's, and is as exact as that of
    ``ProbabilisticChain``.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        The base learner. The default is ``Logistic()``.
    head_size : int, default=5
        How many labels, from the start of ``label_order``, the head takes. Each one more doubles
        the head's cost. With fewer labels than this, the head takes them all.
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
        head_size: int = 5,
        label_order: LabelOrder = None,
        search: str = "greedy",
        beam_width: int = 15,
        epsilon: float = 0.05,
        objective: str = "exact_match",
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.head_size = head_size
        self.label_order = label_order
        self.search = search
        self.beam_width = beam_width
        self.epsilon = epsilon
        self.objective = objective
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_head(
        self,
        X: Rows,
        Y: sparse.csr_array,
        order: np.ndarray,
        sample_weight: np.ndarray | None,
        groups: Groups,
    ) -> int:
        check_number("head_size", self.head_size, 1, integer=True)
        columns = order[: self.head_size]
        _require_room(1, len(columns))
        settings = METHODS["maxent-classic"].preset
        head = MaxEnt(
            self.estimator, **settings, n_jobs=self.n_jobs, random_state=self.random_state
        )
        self._head = head.fit(X, Y[:, columns], sample_weight, groups=groups)
        return len(columns)

    def _joint(self, X: Rows) -> Chain:
        head = self._head._joint(X)
        _require_room(len(head), head.n_labels)
        every = LabelSets.every(head.n_labels).matrix.toarray()
        log_probs = np.empty((len(head), len(every)))
        for rows, part in head.chunks(len(every)):
            log_probs[rows] = part.score_sets(np.tile(every, (len(part), 1, 1)))
        links = HeadedLinks.from_table(log_probs, self._chain.links(X))
        chain = Chain(links, self._chain.order, len(head))
        chain.n_unconverged = head.n_unconverged
        return chain

    def _greedy(self, chain: Chain) -> np.ndarray:
        steps = np.arange(len(self._head.label_names_))
        return chain.beam_search(1, start=Chain(chain.links, steps, len(chain)).exact_search())

    def _row_bytes(self) -> float:
        return super()._row_bytes() + 32.0 * 2 ** len(self._head.label_names_)


def _require_room(n_rows: int, head_size: int) -> None:
    require_memory(
        32.0 * (n_rows + head_size) * 2.0 ** min(head_size, 100),
        f"A head of {head_size} labels",
        "Lower head_size, or use the method maxent.",
    )
