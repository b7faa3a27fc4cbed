"""Learning a Bayesian network of labels and binned features from counts.

The label parents of a feature are its *family*: -1 for none, i for label i, or L + i for label i
together with its parent. So a feature's evidence falls on one arc, and the labels stay a tree.
A family's *state* is twice the parent's value, if that is in the family, plus the label's value.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from ...distributions import Tree
from ...runtime import row_chunks, track
from ...splits import Groups
from ._branching import maximum_branching

_N_ROUNDS = 3
_N_FAMILIES_TRIED = 6
# A feature must raise the log-likelihood by this much, which chance alone seldom does.
_MIN_GAIN = 1.0


@dataclass(eq=False)
class Network:
    """A forest of L labels and one of F features, with tables of log-probabilities.

    ``label_tables`` is (L, 2, 2): the parent's value, then the label's. ``feature_tables`` is
    (F, B, B, 4): the parent feature's bin, the feature's bin, and its family's state.
    """

    label_parents: np.ndarray
    label_tables: np.ndarray
    families: np.ndarray
    feature_parents: np.ndarray
    feature_tables: np.ndarray

    def posterior(self, codes: np.ndarray) -> Tree:
        """Return the labels' distribution, given the features' bins (F, n)."""
        n_labels = len(self.label_parents)
        scores = np.repeat(self.label_tables[:, None], codes.shape[1], axis=1)
        for feature in np.flatnonzero(self.families >= 0):
            given = _parent_codes(codes, self.feature_parents[feature])
            evidence = self.feature_tables[feature, given, codes[feature]]
            _add_evidence(scores, self.families[feature], evidence, n_labels)
        return Tree.from_scores(self.label_parents, scores.swapaxes(0, 1))[0]


class NetworkLearner:
    """The counts of bins (F, n), with ``sizes`` (F,) bins each, and of labels Y (n, L)."""

    def __init__(
        self,
        codes: np.ndarray,
        sizes: np.ndarray,
        Y: np.ndarray,
        smoothing: float,
        groups: Groups = None,
    ):
        self.groups = groups
        self.codes, self.sizes, self.Y, self.smoothing = codes, sizes, Y, smoothing
        self.n_bins = int(sizes.max(initial=1))
        n_labels = Y.shape[1]
        gains = _information(_pair_counts(Y.T, Y.T, 2, 2))
        self.parents = maximum_branching(gains)
        arc_states = 2 * (Y[:, self.parents] * (self.parents >= 0)) + Y
        # The last row is the state of the empty family, -1.
        self.states = np.vstack([Y.T, arc_states.T, np.zeros(len(Y), Y.dtype)])
        counts = np.array([np.bincount(states, minlength=4) for states in arc_states.T])
        counts = counts.reshape(n_labels, 2, 2) + smoothing
        self.label_tables = np.log(counts / counts.sum(axis=2, keepdims=True))

    def learn(self, feature_arcs: bool) -> Network:
        """Choose families and the features' forest in turn, and keep the best round."""
        shortlists = self._shortlists()
        links = np.full(len(self.codes), -1)
        rounds = [(*self._choose_families(shortlists, links), links)]
        while feature_arcs and len(rounds) < _N_ROUNDS and (rounds[-1][1] >= 0).any():
            links = maximum_branching(self.link_gains(rounds[-1][1]))
            rounds.append((*self._choose_families(shortlists, links), links))
        _, families, links = max(rounds, key=lambda found: found[0])
        tables = np.zeros((len(families), self.n_bins, self.n_bins, 4))
        for feature, family in enumerate(families):
            counts, totals, _ = self._count(feature, links[feature], family)
            tables[feature] = np.log(counts / totals)
        return Network(self.parents, self.label_tables, families, links, tables)

    def link_gains(self, families: np.ndarray) -> np.ndarray:
        """Return n times I(X_i; X_j | the family of j), at [i, j]."""
        gains = np.zeros((len(families), len(families)))
        for family in np.unique(families):
            members = families == family
            for state in np.unique(self.states[family]):
                codes = self.codes[:, self.states[family] == state]
                counts = _pair_counts(codes, codes[members], self.n_bins, self.n_bins)
                gains[:, members] += _information(counts)
        return gains

    def _shortlists(self) -> list[tuple[int, np.ndarray]]:
        """Return each feature with the families that tell most about it, best feature first."""
        n_labels = len(self.parents)
        gains = _information(_pair_counts(self.codes, self.states[:-1], self.n_bins, 4))
        gains[:, n_labels:][:, self.parents < 0] = 0.0
        singles, pairs = (
            np.argsort(-half, axis=1, kind="stable")[:, :_N_FAMILIES_TRIED]
            for half in np.split(gains, 2, axis=1)
        )
        tried = np.hstack([singles, n_labels + pairs])
        order = np.argsort(-gains.max(axis=1), kind="stable")
        return [(feature, tried[feature][gains[feature, tried[feature]] > 0]) for feature in order]

    def _choose_families(
        self, shortlists: list[tuple[int, np.ndarray]], links: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Give each feature in turn the family, if any, that most raises log P(y | x).

        A row's group is left out of the tables that score it. Returns the gain and families.
        """
        n_rows, n_labels = self.Y.shape
        scores = np.repeat(self.label_tables[:, None], n_rows, axis=1)
        families, total, beliefs = np.full(len(links), -1), 0.0, None
        for feature, shortlist in track(shortlists, "Choosing arcs"):
            if beliefs is None:
                beliefs = Tree.from_scores(self.parents, scores.swapaxes(0, 1))[0].arc_marginals()
            best_gain, best_evidence = _MIN_GAIN, None
            for family in shortlist:
                evidence = self._left_out_evidence(feature, links[feature], family)
                # New evidence rescales P(y | x) by its value at y, over its expected value.
                belief = beliefs[:, family % n_labels]
                belief = belief.sum(axis=1) if family < n_labels else belief.reshape(-1, 4)
                expected = np.einsum("ns,ns->n", belief, evidence[:, : belief.shape[1]])
                gain = np.log(evidence[np.arange(n_rows), self.states[family]] / expected).sum()
                if gain > best_gain:
                    best_gain, best_evidence, families[feature] = gain, evidence, family
            if best_evidence is not None:
                _add_evidence(scores, families[feature], np.log(best_evidence), n_labels)
                total, beliefs = total + best_gain, None
        return total, families

    def _count(self, feature: int, link: int, family: int) -> tuple[np.ndarray, ...]:
        """Return smoothed counts (B, B, 4), their totals over the feature, and each row's cell."""
        cells = _parent_codes(self.codes, link).astype(np.intp) * self.n_bins + self.codes[feature]
        cells = 4 * cells + self.states[family]
        counts = np.bincount(cells, minlength=4 * self.n_bins**2).reshape(self.n_bins, -1, 4)
        totals = counts.sum(axis=1, keepdims=True) + self.smoothing * self.sizes[feature]
        return counts + self.smoothing, totals, cells

    def _left_out_evidence(self, feature: int, link: int, family: int) -> np.ndarray:
        """Return (n, 4): the chance of each row's bin in each state, counted without its group."""
        counts, totals, cells = self._count(feature, link, family)
        if self.groups is not None:
            values, states = np.divmod(cells, 4)
            given = values // self.n_bins
            others = counts.reshape(-1, 4)[values] - _count_in_groups(self.groups, values, states)
            return others / (totals[given, 0] - _count_in_groups(self.groups, given, states))
        own = np.eye(4) * (counts[..., None] >= self.smoothing + 1)
        chances = (counts[:, :, None] - own) / (totals[:, :, None] - own)
        return chances.reshape(-1, 4).take(cells, axis=0)


def _count_in_groups(groups: np.ndarray, values: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Count, for each row and state (n, 4), the rows of its group that share its value."""
    _, places = np.unique(groups * (values.max() + 1) + values, return_inverse=True)
    return np.bincount(4 * places + states, minlength=4 * len(places)).reshape(-1, 4)[places]


def _parent_codes(codes: np.ndarray, link: int) -> np.ndarray:
    return codes[link] if link >= 0 else np.zeros_like(codes[0])


def _add_evidence(scores: np.ndarray, family: int, evidence: np.ndarray, n_labels: int) -> None:
    """Add log-evidence (n, 4) for each state of a family to its arc's scores (L, n, 2, 2)."""
    by_value = evidence.reshape(-1, 2, 2)
    scores[family % n_labels] += by_value[:, :1] if family < n_labels else by_value


def _pair_counts(first: np.ndarray, second: np.ndarray, n_first: int, n_second: int) -> np.ndarray:
    """Cross-tabulate variables (A, n) and (B, n), giving (n_first, n_second, A, B)."""
    counts = np.zeros((n_first, n_second, len(first), len(second)))
    for rows in row_chunks(first.shape[1], 4.0 * (n_first * len(first) + n_second * len(second))):
        left = (first[:, rows] == np.arange(n_first)[:, None, None]).astype(np.float32)
        right = (second[:, rows] == np.arange(n_second)[:, None, None]).astype(np.float32)
        counts += left[:, None] @ right.swapaxes(1, 2)
    return counts


def _information(counts: np.ndarray) -> np.ndarray:
    """Return n times the mutual information of each table, with rounding error set to zero."""
    cells, rows, columns, total = (
        xlogy(part, part).sum(axis=(0, 1))
        for part in (counts.sum(axis=axes, keepdims=True) for axes in ((), 1, 0, (0, 1)))
    )
    return (cells + total - (rows + columns)).round(6)
