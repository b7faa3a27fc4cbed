"""The distance beyond which a row counts as unlike the training rows."""

import numpy as np

from ._bound import weigh_groups


def outlier_cut(distances: np.ndarray, share: float, groups: np.ndarray | None = None) -> float:
    """Return the distance that at most ``share`` of new rows from the same source exceed.

    This is split conformal prediction: the promise is an average over training samples.

    Parameters
    ----------
    distances : ndarray of shape (n,)
        Each row's distance from the rows outside its own group.
    share : float
    groups : ndarray of shape (n,), optional
        Rows that share a value together count as one row.

    Returns
    -------
    float
        With too few groups for that promise, the plain quantile of the rows.
    """
    order = np.argsort(distances)
    below = weigh_groups(groups, len(distances))[1][order].cumsum()
    place = np.searchsorted(below, (1 - share) * (below[-1:].sum() + 1) - 1e-9)
    return (
        float(distances[order[place]])
        if place < len(order)
        else float(np.quantile(distances, 1 - share, method="higher"))
    )
