"""A calibrated blend of linear, kernel and tree models."""

import math
import time
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from ...distributions import LabelDistribution, LabelSets, complete_rows, dense_labels
from ...learners import resolve_learner
from ...runtime import Matrix, Seed, check_number, draw_seeds, row_chunks, run_parallel
from .._base import JointModel
from ..entropy import MaxEnt
from ._blend import Blended, HeldOut, fit_blend, shortlist_bytes
from ._voters import Ballot, ForestVoter, KernelVoters

_N_FOLDS = 5
_MAX_HELD_OUT = 3000
_MIN_ROWS = 50
_MIN_FOREST_ROWS = 120
_OUT_OF_TIME = "the time budget ran out"


class Auto(JointModel):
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
    objective : {"exact_match", "hamming", "f1"}, default="exact_match"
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
        reranker that never saw it. ``Triage.fit`` takes them.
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

    def _fit(self, X: Matrix, Y: sparse.csr_array, sample_weight: np.ndarray | None) -> None:
        if self.time_budget is not None:
            check_number("time_budget", self.time_budget, 0, exclusive=True)
        start = time.monotonic()
        deadline = start + (self.time_budget or math.inf)
        [seed] = draw_seeds(self.random_state, 1)
        learner = resolve_learner(None, X, Y)
        self.estimator_ = MaxEnt(learner, n_jobs=self.n_jobs, random_state=seed).fit(X, Y)
        self.estimator_.label_names_ = self.label_names_
        self.members_, self.skipped_ = {"maxent": 1.0}, {}
        self.held_out_confidence_, self.held_out_correct_ = np.empty(0), np.empty(0, bool)
        self._voters: list[Any] = []
        self._blend = None

        complete = complete_rows(Y)
        if len(complete) < _MIN_ROWS:
            reason = f"fewer than {_MIN_ROWS} rows have every label known"
            self.skipped_ = dict.fromkeys(["kernels", "extra trees", "calibration"], reason)
            if Y.shape[0] >= _MIN_ROWS:
                warnings.warn(f"auto is plain, uncalibrated maxent here: {reason}.", stacklevel=4)
            return
        held = np.random.default_rng(seed).permutation(complete)[:_MAX_HELD_OUT]
        folds = np.array_split(held, math.ceil(_N_FOLDS * len(held) / len(complete)))
        if self.time_budget is not None:
            # A fold costs about half a full fit, and the folds get half of the time that is left.
            now = time.monotonic()
            folds = folds[: max(1, int((deadline - now) / max(now - start, 1e-3)))]
        tasks = [(self.estimator_, X, Y, fold) for fold in folds]
        joints = run_parallel(_held_out_joint, tasks, self.n_jobs, description="Held-out folds")
        ballots = self._fit_voters(X, Y, complete, held, folds, deadline, seed)
        sets, classes = LabelSets.distinct(Y[complete])
        self._blend, self.held_out_confidence_, self.held_out_correct_ = fit_blend(
            _in_chunks(joints, ballots, Y[held]), sets, np.bincount(classes)
        )
        names = ["maxent", *(ballot.name for ballot in ballots)]
        self.members_ = dict(zip(names, self._blend.weights.tolist(), strict=True))

    def _fit_voters(
        self,
        X: Matrix,
        Y: sparse.csr_array,
        complete: np.ndarray,
        held: np.ndarray,
        folds: list[np.ndarray],
        deadline: float,
        seed: int,
    ) -> list[Ballot]:
        """Fit the members that rows and time allow, and return their held-out ballots."""
        fitted: list[tuple[Any, list[Ballot]]] = []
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


def _held_out_joint(
    full: MaxEnt, X: Matrix, Y: sparse.csr_array, fold: np.ndarray
) -> LabelDistribution:
    rest = np.setdiff1d(np.arange(X.shape[0]), fold)
    return refit(full, X[rest], Y[rest])._joint(X[fold])


def refit(full: MaxEnt, X: Matrix, Y: Any) -> MaxEnt:
    """Fit other rows with every choice that ``full`` made, as the blend must suit them both."""
    model = MaxEnt(full.estimator, order=len(full.slack_), slack=full.slack_).fit(X, Y)
    model._rescaling = full._rescaling
    return model


def _in_chunks(
    joints: list[LabelDistribution], ballots: list[Ballot], truth: sparse.csr_array
) -> HeldOut:
    """Line up the folds' joints with the ballots, whose rows run through the folds in order."""
    chunks, offset = [], 0
    voting = 32.0 * sum(len(ballot.sets) for ballot in ballots) + shortlist_bytes(truth.shape[1])
    for joint in joints:
        for rows in row_chunks(len(joint), voting + joint._row_bytes(1)):
            same = slice(offset + rows.start, offset + rows.stop)
            chunks.append((joint[rows], [b.take(same) for b in ballots], dense_labels(truth[same])))
        offset += len(joint)
    return chunks
