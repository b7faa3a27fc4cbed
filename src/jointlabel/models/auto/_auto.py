"""A calibrated blend of linear, kernel and tree models."""

import math
import time
import warnings

import numpy as np
from scipy import sparse

from ...distributions import LabelDistribution, LabelSets
from ...labels import Labels
from ...learners import resolve_learner
from ...runtime import Matrix, Seed, check_number, draw_seeds
from ...splits import Groups, Split, cross_fit, make_folds
from .._base import HeldOut, HoldsOutRows
from ..entropy import MaxEnt
from ._blend import Blend, Blended, Fold, fit_blend
from ._voters import Ballot, ForestVoter, KernelVoters, Voter

_N_FOLDS = 5
_MAX_HELD_OUT = 3000
_MIN_ROWS = 50
_MIN_FOREST_ROWS = 120
_OUT_OF_TIME = "the time budget ran out"


class Auto(HoldsOutRows):
    """A calibrated blend of linear, kernel and tree models, fitted to their held-out results.

    The members are ``MaxEnt``, kernel ridge regression on the label sets at two scales, and extra
    trees on the label sets. Their mixture proposes 32 sets for each row, and a log-linear model of
    every member's opinion reranks those (as in Li et al. 2019). Other sets keep the mixture's
    proportions. Last, the probability of the best set is calibrated. Queries are exact up to
    10 labels. Beyond that, the 32 sets are the best among each component's own 32.

    Up to 3,000 rows are held out in turn, and the kernels learn from those alone. Rows with unknown
    labels train only ``MaxEnt``. With fewer than 50 other rows, ``MaxEnt`` stands alone and is not
    calibrated.

    Parameters
    ----------
    time_budget : float, optional
        Seconds after which to skip the remaining folds, kernels and trees. One full fit of
        ``MaxEnt``, one fold and the blend always run. A fit cut short is not repeatable.
    objective : {"exact_match", "hamming", "f1", "micro_f1", "macro_f1"}, default="exact_match"
        The score that ``predict`` serves.
    n_jobs : int, optional
    random_state : int or RandomState, default=0

    Attributes
    ----------
    members_ : dict
        From each member's name to its weight in the mixture.
    skipped_ : dict
        From each kind of member that was left out to the reason.
    estimator_ : MaxEnt
        The linear member, fitted on all the rows.
    held_out_confidence_, held_out_correct_ : ndarray of shape (n_held_out,)
        The confidence of each held-out row, and whether its best set was right, from members and a
        reranker fitted on other rows. ``Triage.fit`` takes them. A few numbers are chosen with
        those rows among the rest: C, slack, rescaling, kernel ridge, mixing weights and the
        calibration.
    """

    _takes_unknown = True

    def __init__(
        self,
        *,
        time_budget: float | None = None,
        objective: str = "exact_match",
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.time_budget = time_budget
        self.objective = objective
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(
        self,
        X: Matrix,
        Y: sparse.csr_array,
        sample_weight: np.ndarray | None,
        groups: Groups = None,
    ) -> HeldOut:
        if self.time_budget is not None:
            check_number("time_budget", self.time_budget, 0, exclusive=True)
        start = time.monotonic()
        deadline = start + (self.time_budget or math.inf)
        [seed] = draw_seeds(self.random_state, 1)
        labels = Labels(Y, self.label_names_)
        learner = resolve_learner(None, X, Y, groups=groups)
        self.estimator_ = MaxEnt(learner, n_jobs=self.n_jobs, random_state=seed).fit(
            X, labels, groups=groups
        )
        self.members_, self.skipped_ = {"maxent": 1.0}, {}
        self.held_out_confidence_, self.held_out_correct_ = np.empty(0), np.empty(0, bool)
        self._voters: list[Voter] = []
        self._blend: Blend | None = None

        complete = labels.complete_rows()
        if len(complete) < _MIN_ROWS:
            reason = f"fewer than {_MIN_ROWS} rows have every label known"
            self.skipped_ = dict.fromkeys(["kernels", "extra trees", "calibration"], reason)
            if Y.shape[0] >= _MIN_ROWS:
                warnings.warn(f"auto is plain, uncalibrated maxent here: {reason}.", stacklevel=4)
            return []
        n_folds = math.ceil(_N_FOLDS * min(1, _MAX_HELD_OUT / len(complete)))
        folds = make_folds(
            len(labels),
            n_folds,
            groups=groups,
            among=complete,
            max_tested=_MAX_HELD_OUT,
            random_state=seed,
        )
        held = np.concatenate([fold.test for fold in folds])
        if self.time_budget is not None:
            # A fold costs about half a full fit, and the folds get half of the time that is left.
            now = time.monotonic()
            folds = folds[: max(1, int((deadline - now) / max(now - start, 1e-3)))]
        linear = self.estimator_
        joints = cross_fit(
            lambda train, test: linear.fit_fold(X[train], Y[train])._joint(X[test]),
            folds,
            n_jobs=self.n_jobs,
        )
        ballots = self._fit_voters(X, Y, complete, held, folds, deadline, seed)
        sets, classes = LabelSets.distinct(Y[complete])
        results, start = [], 0
        for fold, (rows, joint) in zip(folds, joints, strict=True):
            votes = [ballot.take(slice(start, start + len(rows))) for ballot in ballots]
            counts = np.bincount(classes[np.isin(complete, fold.train)], minlength=len(sets))
            results.append(Fold(rows, joint, votes, counts))
            start += len(rows)
        fitted = fit_blend(results, labels, sets, np.bincount(classes))
        self._blend = fitted.blend
        self.held_out_confidence_, self.held_out_correct_ = fitted.confidence, fitted.correct
        names = ["maxent", *(ballot.name for ballot in ballots)]
        self.members_ = dict(zip(names, fitted.blend.weights.tolist(), strict=True))
        return fitted.held_out

    def _fit_voters(
        self,
        X: Matrix,
        Y: sparse.csr_array,
        complete: np.ndarray,
        held: np.ndarray,
        folds: list[Split],
        deadline: float,
        seed: int,
    ) -> list[Ballot]:
        """Fit the members that rows and time allow, and return their held-out ballots."""
        fitted: list[tuple[Voter, list[Ballot]]] = []
        if time.monotonic() < deadline:
            fitted.append(KernelVoters.fit(X[held], Y[held], deadline))
        else:
            self.skipped_["kernels"] = _OUT_OF_TIME
        if len(complete) < _MIN_FOREST_ROWS:
            reason = f"fewer than {_MIN_FOREST_ROWS} rows have every label known"
            self.skipped_["extra trees"] = reason
        elif time.monotonic() < deadline:
            fitted.append(
                ForestVoter.fit(
                    X, Y, complete, folds, deadline=deadline, n_jobs=self.n_jobs, seed=seed
                )
            )
        else:
            self.skipped_["extra trees"] = _OUT_OF_TIME
        self._voters = [voter for voter, _ in fitted]
        return [ballot for _, ballots in fitted for ballot in ballots]

    def _joint(self, X: Matrix) -> LabelDistribution:
        linear = self.estimator_._joint(X)
        if self._blend is None:
            return linear
        return self._blend.calibration.apply(Blended(X.copy(), linear, self._voters, self._blend))

    def _row_bytes(self) -> float:
        return self.estimator_._row_bytes()
