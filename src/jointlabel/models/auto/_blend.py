"""From the members' opinions to one distribution: mix them, then rerank the best sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from ...decisions import Calibration
from ...distributions import Deferred, LabelDistribution, LabelSets, Mixture, Reweighted, Table
from ...labels import Labels
from ...runtime import Matrix, row_chunks
from .._base import HeldOut
from ._reranker import Candidates, Reranker
from ._voters import Ballot, RecordedVotes, Voter

_N_BLOCKS = 4
_N_EM_STEPS = 50
_PRIOR_ROWS = 5.0
_UNCALIBRATED = Calibration(np.array([1.0, 1.0, 0.0]))


@dataclass(eq=False)
class Blend:
    """How to combine a linear model's joint with the other members' ballots.

    ``counts`` (S,) says how often training saw each of ``sets``.
    """

    sets: LabelSets
    counts: np.ndarray
    weights: np.ndarray
    reranker: Reranker
    calibration: Calibration
    n_candidates: int = 32
    vote_floor: float = 0.01
    max_gap: float = 40.0

    def combine(self, linear: LabelDistribution, ballots: list[Ballot]) -> LabelDistribution:
        """Return the distribution of a chunk of rows, before calibration."""
        mixture, head, candidates = self.propose(linear, ballots)
        return Reweighted(mixture, head, candidates.log_probs, *self.reranker.rerank(candidates))

    def propose(
        self, linear: LabelDistribution, ballots: list[Ballot]
    ) -> tuple[Mixture, np.ndarray, Candidates]:
        """Return the mixture, its best sets (n, K, L), and what each member makes of them."""
        mixture = Mixture(_members(linear, ballots), np.log(self.weights))
        head, log_probs = _best_sets(mixture, min(self.n_candidates, 2**mixture.n_labels))
        places, floor = self.sets.find(head), self.vote_floor
        seen = np.where(places < 0, 0, self.counts[places])
        by_set = [log_probs, linear.score_sets(head), np.log(seen + 0.5), seen > 0]
        chances = linear.label_probs().clip(1e-9, 1 - 1e-9)
        by_label = [np.ones(chances.shape), logit(chances)]
        for _, voted_sets, votes in ballots:
            places = voted_sets.find(head)
            shares = np.where(places < 0, 0.0, np.take_along_axis(votes, places, 1))
            by_set += [shares, np.log(np.maximum(shares, 0) + floor)]
            chances = votes @ voted_sets.matrix
            by_label += [2 * chances - 1, logit(floor + (1 - 2 * floor) * chances.clip(0, 1))]
        evidence = np.dstack([*by_set, head @ np.stack(by_label, axis=2)])
        # Only differences within a row matter, and one far-off candidate must not swamp the rest.
        gaps = (evidence - evidence[:, :1]).clip(-self.max_gap, self.max_gap)
        return mixture, head, Candidates(log_probs, gaps)

    def row_bytes(self) -> float:
        """Estimate the working memory for finding and scoring one row's candidates."""
        return 16.0 * self.n_candidates * (self.sets.n_labels + 64)


class Blended(Deferred):
    """A blend's distribution. Votes take much room, so they are cast a chunk at a time."""

    row_fields = ("X", "linear")

    def __init__(
        self, X: Matrix, linear: LabelDistribution, voters: Sequence[Voter], blend: Blend
    ) -> None:
        self.X = X
        self.linear = linear
        self.voters = voters
        self.blend = blend
        self.n_labels = linear.n_labels
        self.n_unconverged = linear.n_unconverged

    def _expand(self) -> LabelDistribution:
        ballots = [ballot for voter in self.voters for ballot in voter.ballots(self.X)]
        return self.blend.combine(self.linear, ballots)

    def row_bytes(self, n_sets: int) -> float:
        voting = sum(voter.row_bytes() for voter in self.voters)
        return voting + self.blend.row_bytes() + self.linear.row_bytes(n_sets)


class Fold(NamedTuple):
    """Held-out rows, with what the members say of them and the sets' counts in the other rows."""

    rows: np.ndarray
    linear: LabelDistribution
    ballots: list[Ballot]
    counts: np.ndarray

    def take(self, rows: slice) -> "Fold":
        """Keep some of the rows."""
        ballots = [ballot.take(rows) for ballot in self.ballots]
        return Fold(self.rows[rows], self.linear[rows], ballots, self.counts)

    def blended(self, blend: Blend) -> Blended:
        """Return the rows' distribution before calibration."""
        voters, blend = [RecordedVotes(self.ballots)], replace(blend, counts=self.counts)
        return Blended(np.arange(len(self.rows)), self.linear, voters, blend)

    def chunks(self, blend: Blend) -> Iterator["Fold"]:
        """Yield parts that are small enough to blend."""
        return map(self.take, row_chunks(len(self.rows), self.blended(blend).row_bytes(1)))


class BlendFit(NamedTuple):
    """A blend, and each held-out row's results under a reranker that was fitted on other rows."""

    blend: Blend
    held_out: HeldOut
    confidence: np.ndarray
    correct: np.ndarray


def fit_blend(folds: list[Fold], labels: Labels, sets: LabelSets, counts: np.ndarray) -> BlendFit:
    """Learn the mixing weights, the reranker and the calibration from held-out rows."""
    blend = Blend(sets, counts, np.empty(0), Reranker(np.empty(0), _UNCALIBRATED), _UNCALIBRATED)
    truth_scores = [
        np.column_stack(
            [member.log_prob(labels[part.rows]) for member in _members(part.linear, part.ballots)]
        )
        for fold in folds
        for part in fold.chunks(blend)
    ]
    blend.weights = _mixing_weights(np.vstack(truth_scores))
    # The rerankers need several blocks of rows, even if there is one fold.
    size = -(-sum(len(fold.rows) for fold in folds) // _N_BLOCKS)
    blocks = [
        fold.take(slice(start, start + size))
        for fold in folds
        for start in range(0, len(fold.rows), size)
    ]
    lists, found = [], []
    for part in (part for block in blocks for part in block.chunks(blend)):
        _, head, listed = replace(blend, counts=part.counts).propose(part.linear, part.ballots)
        hits = (head == labels[part.rows].codes()[:, None]).all(axis=2) & (
            listed.log_probs > -np.inf
        )
        lists.append(listed)
        found.append(np.where(hits.any(axis=1), hits.argmax(axis=1), -1))
    candidates = Candidates(*map(np.concatenate, zip(*lists, strict=True)))
    places = np.concatenate(found)
    block_of_row = np.repeat(np.arange(len(blocks)), [len(block.rows) for block in blocks])
    log_probs, rerankers = np.empty(candidates.log_probs.shape), []
    for inside in block_of_row == np.arange(len(blocks))[:, None]:
        rerankers.append(Reranker.fit(candidates.take(~inside), places[~inside]))
        log_probs[inside] = rerankers[-1].rerank(candidates.take(inside))[0]
    confidence, correct = np.exp(log_probs.max(axis=1)), log_probs.argmax(axis=1) == places
    calibration = Calibration.fit(confidence, correct)
    blend.reranker, blend.calibration = Reranker.fit(candidates, places), calibration
    held_out = [
        (block.rows, calibration.apply(block.blended(replace(blend, reranker=reranker))))
        for block, reranker in zip(blocks, rerankers, strict=True)
    ]
    return BlendFit(blend, held_out, calibration.adjust(confidence), correct)


def _members(linear: LabelDistribution, ballots: list[Ballot]) -> list[LabelDistribution]:
    with np.errstate(divide="ignore"):
        scores = [np.log(np.maximum(ballot.votes, 0), dtype=float) for ballot in ballots]
    tables = [Table.from_scores(b.sets, s)[0] for b, s in zip(ballots, scores, strict=True)]
    return [linear, *tables]


def _mixing_weights(log_probs: np.ndarray) -> np.ndarray:
    """Maximise the likelihood of the true sets (n, members) by EM, keeping every member in."""
    weights = np.full(log_probs.shape[1], 1 / log_probs.shape[1])
    for _ in range(_N_EM_STEPS):
        shares = softmax(np.maximum(log_probs, -1e30) + np.log(weights), axis=1)
        totals = shares.sum(axis=0) + _PRIOR_ROWS
        weights = totals / totals.sum()
    return weights


def _best_sets(mixture: Mixture, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Search exactly among tables, and otherwise among the k best sets of each component."""
    linear, *others = mixture.components
    if isinstance(linear, Deferred):
        linear = linear.expanded
    if not isinstance(linear, Mixture):
        return mixture.best_sets(k)
    first, rest = np.hsplit(mixture.log_weights, [1])
    flat = Mixture(linear.components + others, np.hstack([first + linear.log_weights, rest]))
    return flat.best_within(k, k)[:2]
