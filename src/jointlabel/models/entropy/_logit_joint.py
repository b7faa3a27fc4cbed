"""A calibrated joint on top of label logits that something else produced."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from ...decisions import Calibration, confidence_and_correctness
from ...distributions import LabelDistribution
from ...labels import Labels
from ...maxent import Prior, Solver, Tilted, build_prior, every_term, slack_sizes
from ...runtime import Seed
from ...splits import Groups, make_folds
from .._base import HeldOut
from ._logit_blend import LogitBlend, log_loss
from ._selection import set_loss

_N_FOLDS = 5
_MAX_TESTED = 10_000
_ROWS_TO_CHOOSE_SLACK = 400  # In each fold.
_SLACKS = (0.01, 0.03, 0.1, 0.3, 1.0)
_TOLERANCE = 1e-5


@dataclass(eq=False)
class LogitJoint:
    """Blends K sources' logits, tilts a label-set prior to them, and calibrates the result."""

    blend: LogitBlend
    prior: Prior
    slack: float
    calibration: Calibration

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        Y: sparse.csr_array,
        others: sparse.csr_array,
        groups: Groups,
        random_state: Seed,
    ) -> tuple["LogitJoint", HeldOut]:
        """Learn from held-out ``logits`` (K, n, L) and their labels Y (n, L).

        The labels of ``others`` (any, L) join those of Y in the prior. Also return the rows'
        distributions, each from a blend and a prior that did not see the row.
        """
        n_rows, n_labels = Y.shape
        cells = Y.toarray()
        folds = make_folds(
            n_rows, _N_FOLDS, groups=groups, max_tested=_MAX_TESTED, random_state=random_state
        )

        def prior_of(rows: np.ndarray) -> Prior:
            labels = sparse.vstack([others, Y[rows]], format="csr")
            return build_prior(n_labels, labels, None, support="auto", uniform=False)

        every = Labels(sparse.vstack([others, Y], format="csr"))
        base = logit((every.on.sum(axis=0) + 0.5) / (len(every) - every.unknown.sum(axis=0) + 1))

        def blend_of(rows: np.ndarray, by_label: bool) -> LogitBlend:
            return LogitBlend.fit(logits[:, rows], cells[rows], base, by_label=by_label)

        tests = [test for _, test in folds]
        blended = {
            by_label: [blend_of(train, by_label)(logits[:, test]) for train, test in folds]
            for by_label in (False, True)
        }
        tested_cells = cells[np.concatenate(tests)]
        by_label = min(blended, key=lambda key: log_loss(np.vstack(blended[key]), tested_cells))
        trials = list(
            zip(tests, blended[by_label], [prior_of(train) for train, _ in folds], strict=True)
        )

        def loss(slack: float) -> float:
            few = slice(_ROWS_TO_CHOOSE_SLACK)
            return sum(
                set_loss(_tilt(prior, scores[few], slack), Y[test[few]])
                for test, scores, prior in trials
            )

        slack = min(_SLACKS, key=loss)
        parts = [(test, _tilt(prior, scores, slack)) for test, scores, prior in trials]
        results = [confidence_and_correctness(joint, Labels(Y[rows])) for rows, joint in parts]
        confidence, correct = map(np.concatenate, zip(*results, strict=True))
        calibration = Calibration.fit(confidence, correct)
        all_rows = np.arange(n_rows)
        fitted = cls(blend_of(all_rows, by_label), prior_of(all_rows), slack, calibration)
        return fitted, [(rows, calibration.apply(joint)) for rows, joint in parts]

    def __call__(self, logits: np.ndarray) -> LabelDistribution:
        """Return the distribution of rows with these ``logits`` (K, n, L)."""
        return self.calibration.apply(_tilt(self.prior, self.blend(logits), self.slack))


def _tilt(prior: Prior, logits: np.ndarray, slack: float) -> Tilted:
    solver, terms = Solver("scaled", "auto", _TOLERANCE, None), every_term(prior.n_labels, 1)
    # The last digits of a matrix product vary with the batch, and iterating would magnify that.
    return solver.solve(prior, terms, expit(logits).astype(np.float32), slack_sizes(slack, 1))
