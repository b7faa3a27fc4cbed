"""The expectation-maximisation loop that the mixtures share."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from scipy.special import logsumexp

from ...distributions import Mixture
from ...runtime import Rows, check_number, track

# An M-step need only improve on the last, so the built-in learner takes few Newton steps in it.
_COLD_STEPS, _WARM_STEPS = 10, 2


class Improvable(Protocol):
    """The fitted parameters of a mixture."""

    def joint(self, X: Rows) -> Mixture:
        """Return the distribution of these rows."""


Fitted = TypeVar("Fitted", bound=Improvable)


def check_em_settings(n_components: int, max_iter: int, tol: float) -> None:
    """Raise ``ValueError`` for a setting out of range."""
    check_number("n_components", n_components, 1, integer=True)
    check_number("max_iter", max_iter, 1, integer=True)
    check_number("tol", tol, 0)


def expect(joint: Mixture, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return responsibilities (n, K) and log-likelihoods (n,) of cells (n, L); -1 is unknown."""
    if (cells < 0).any():
        log_probs = [part.fix_cells(cells)[1] for part in joint.components]
    else:
        log_probs = [part.score_sets(cells[:, None])[:, 0] for part in joint.components]
    scores = joint.log_weights + np.column_stack(log_probs)
    totals = logsumexp(scores, axis=1)
    return np.exp(scores - totals[:, None]), totals


def run_em(
    maximise: Callable[[np.ndarray, Fitted | None, int], Fitted],
    X: Rows,
    cells: np.ndarray,
    responsibilities: np.ndarray,
    max_iter: int,
    tol: float,
) -> tuple[Fitted, int]:
    """Alternate the two steps from ``responsibilities`` (n, K); return the fit and the rounds.

    ``maximise`` takes the responsibilities, its last result and a cap on its solver's steps. The
    loop ends once a round adds less than ``tol`` to the mean log-likelihood of a row.
    """
    fitted = maximise(responsibilities, None, _COLD_STEPS)
    n_rounds, likelihood = 1, -np.inf
    for _ in track(range(1, max_iter), "Expectation-maximisation"):
        responsibilities, totals = expect(fitted.joint(X), cells)
        if abs(totals.mean() - likelihood) < tol or responsibilities.shape[1] == 1:
            break
        n_rounds, likelihood = n_rounds + 1, totals.mean()
        fitted = maximise(responsibilities, fitted, _WARM_STEPS)
    return fitted, n_rounds
