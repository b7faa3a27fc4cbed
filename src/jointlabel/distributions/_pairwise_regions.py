"""A pairwise distribution with too many sets to list, as one mean field in each of many regions."""

import numpy as np
from scipy.special import expit

from ._form import Form
from ._independent import Independent
from ._lists import largest
from ._mixture import Mixture
from ._pairwise_mean_field import log_total_bound, mean_field, pull

_MAX_EXPONENT = 30.0


class Regions(Mixture):
    """A mixture whose components share no set, so that merging their lists finds the best sets."""

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        lists = [component.best_sets(k) for component in self.components]
        sets = np.concatenate([best for best, _ in lists], axis=1)
        scores = np.hstack([scores for _, scores in lists]) + np.repeat(self.log_weights, k, axis=1)
        rows, best = np.arange(len(self))[:, None], largest(scores, k)
        return sets[rows, best], scores[rows, best]

    def _reweigh(self, restricted: list[tuple[Form, np.ndarray]]) -> tuple[Mixture, np.ndarray]:
        mixture, log_evidence = super()._reweigh(restricted)
        return Regions(mixture.components, mixture.log_weights), log_evidence


def split_into_regions(fields: np.ndarray, links: np.ndarray, n_regions: int) -> Regions:
    """Approximate ``P(y) ∝ exp(fields @ y + y @ links @ y / 2)``, with links (n or 1, L, L).

    All sets begin as one region. The region where mean field seems to miss most probability is cut
    in two by fixing one label, again and again. No cut moves the result further from P.
    """
    n_rows, n_labels = fields.shape
    rows = np.arange(n_rows)
    logits = np.zeros((n_regions, n_rows, n_labels))
    bounds = np.full((n_regions, n_rows), -np.inf)
    priorities = np.full((n_regions, n_rows), -np.inf)
    cuts = np.zeros((n_regions, n_rows), np.intp)
    alike, unlike = _curvature(links), _curvature(-links)

    def settle(region: int | np.ndarray, fixed: np.ndarray, start: np.ndarray) -> None:
        logits[region, rows] = found = mean_field(fixed, links, start)
        bounds[region, rows] = bound = log_total_bound(fields, links, found)
        missed = np.where(np.isinf(found), -1.0, _missed_share(found, alike, unlike))
        cuts[region, rows] = missed.argmax(axis=1)
        with np.errstate(divide="ignore"):
            priorities[region, rows] = bound + np.log(missed.max(axis=1).clip(0, 1))

    settle(0, fields, expit(fields))
    for new in range(1, n_regions):
        old = priorities.argmax(axis=0)
        finished = priorities[old, rows] == -np.inf
        parent, label = logits[old, rows], cuts[old, rows]
        fixed = np.where(np.isinf(parent), parent, fields)
        for region, side in ((old, -np.inf), (new, np.inf)):
            fixed[rows[~finished], label[~finished]] = side
            settle(region, fixed, expit(parent))
        bounds[new, finished] = priorities[new, finished] = -np.inf
    return Regions([Independent(region) for region in logits], bounds.T)


def _curvature(links: np.ndarray) -> np.ndarray:
    return np.expm1(np.minimum(links, _MAX_EXPONENT)) - np.minimum(links, _MAX_EXPONENT)


def _missed_share(logits: np.ndarray, alike: np.ndarray, unlike: np.ndarray) -> np.ndarray:
    """Estimate the probability that each label adds by flipping together with another one."""
    variances = expit(logits) * expit(-logits)
    on, off = variances * (logits > 0), variances * (logits <= 0)
    return on * (pull(alike, on) + pull(unlike, off)) + off * (pull(alike, off) + pull(unlike, on))
