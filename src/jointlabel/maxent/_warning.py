"""The warning for rows that a solver failed on."""

import warnings

from sklearn.exceptions import ConvergenceWarning


def warn_unconverged(n_failed: int, n_rows: int) -> None:
    """Warn once about all the rows that did not converge."""
    if n_failed:
        warnings.warn(
            f"The maximum-entropy solver did not converge on {n_failed} of {n_rows} rows, so their "
            "distributions are approximate. Raise max_steps or slack, or try another solver.",
            ConvergenceWarning,
            stacklevel=4,
        )
