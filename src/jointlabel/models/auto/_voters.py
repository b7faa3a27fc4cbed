"""The non-linear members of ``auto``. Each shares a row's vote among the training sets."""

import time
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from ...distributions import LabelSets
from ...learners import KERNELS, MAX_COLUMNS, KernelSpace, KernelVotes, Trees
from ...runtime import Matrix, draw_seeds, run_parallel
from ...splits import Split

_N_GROVES = 5
_TREES_PER_GROVE = 40
_MAX_GROVE_ROWS = 10_000
_MAX_FOREST_SETS = 3000
# Beyond this many values in a grove's rows, it grows fewer trees.
_MAX_GROVE_VALUES = 3_000_000
_MIN_TREES_PER_GROVE = 8


class Ballot(NamedTuple):
    """One member's votes (n, S) for some label sets."""

    name: str
    sets: LabelSets
    votes: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "Ballot":
        """Keep some of the rows."""
        return self._replace(votes=self.votes[rows])


class Voter(Protocol):
    """A fitted member, or several that share their work."""

    def ballots(self, X: Matrix) -> list[Ballot]:
        """Vote on new rows."""

    def row_bytes(self) -> float:
        """Estimate the working memory of one row."""


@dataclass(eq=False)
class RecordedVotes:
    """The ballots of held-out rows, as a voter whose rows are positions in those ballots."""

    recorded: list[Ballot]

    def ballots(self, X: np.ndarray) -> list[Ballot]:
        """Return the votes at these positions."""
        return [ballot.take(X) for ballot in self.recorded]

    def row_bytes(self) -> float:
        """Estimate the working memory of one row."""
        return 32.0 * sum(len(ballot.sets) for ballot in self.recorded)


@dataclass(eq=False)
class KernelVoters:
    """Kernel ridge regressions on the label sets, at a wide and a narrow scale."""

    sets: LabelSets
    space: KernelSpace
    machines: list[KernelVotes]

    @classmethod
    def fit(
        cls, X: Matrix, Y: sparse.csr_array, deadline: float
    ) -> tuple["KernelVoters", list[Ballot]]:
        """Fit shuffled rows, and also return the ballots that leave each row out."""
        sets, classes = LabelSets.distinct(Y)
        voters = cls(sets, KernelSpace(X), [])
        ballots: list[Ballot] = []
        distances, labels = voters.space.distances(X), Y.toarray()
        for kernel in KERNELS:
            if not ballots or time.monotonic() < deadline:
                machine, left_out = KernelVotes.fit(kernel, distances, classes, labels)
                voters.machines.append(machine)
                ballots.append(Ballot(f"{kernel} kernel", sets, left_out))
        return voters, ballots

    def ballots(self, X: Matrix) -> list[Ballot]:
        """Vote on new rows."""
        distances = self.space.distances(X)
        return [Ballot(f"{m.kernel} kernel", self.sets, m.votes(distances)) for m in self.machines]

    def row_bytes(self) -> float:
        """Estimate the working memory of one row."""
        n_rows, n_columns = self.space.rows.shape
        return (
            24.0 * n_rows
            + 48.0 * len(self.sets)
            + 16.0 * n_columns * (self.space.centre is not None)
        )


@dataclass(eq=False)
class ForestVoter:
    """Extra trees on the label sets, in groves that each leave out one held-out fold."""

    sets: LabelSets
    groves: list[Trees]

    @classmethod
    def fit(
        cls,
        X: Matrix,
        Y: sparse.csr_array,
        rows: np.ndarray,
        folds: list[Split],
        *,
        deadline: float,
        n_jobs: int | None,
        seed: int,
    ) -> tuple["ForestVoter", list[Ballot]]:
        """Fit ``rows``, and also return the ballot of the folds, from trees that never saw them."""
        sets, classes = LabelSets.distinct(Y[rows])
        common = np.argsort(-np.bincount(classes), kind="stable")[:_MAX_FOREST_SETS]
        sets, rank = LabelSets(sets.matrix[common]), np.full(len(sets), -1)
        rank[common] = np.arange(len(common))
        class_of_row = np.full(X.shape[0], -1)
        class_of_row[rows] = rank[classes]
        usable = np.flatnonzero(class_of_row >= 0)
        time_each = (deadline - time.monotonic()) / _N_GROVES
        tasks = [
            (X, np.intersect1d(usable, fold.train), class_of_row, grove_seed, time_each)
            for fold, grove_seed in zip(cycle(folds), draw_seeds(seed, _N_GROVES))
        ]
        groves = run_parallel(_grow, tasks, n_jobs, description="Growing trees")
        votes = [_mean_votes(groves[k :: len(folds)], X[fold.test]) for k, fold in enumerate(folds)]
        return cls(sets, groves), [Ballot("extra trees", sets, np.vstack(votes))]

    def ballots(self, X: Matrix) -> list[Ballot]:
        """Vote on new rows."""
        return [Ballot("extra trees", self.sets, _mean_votes(self.groves, X))]

    def row_bytes(self) -> float:
        """Estimate the working memory of one row."""
        return 40.0 * len(self.sets) + 20.0 * len(self.groves[0].columns)


def _grow(X: Matrix, rows: np.ndarray, classes: np.ndarray, seed: int, seconds: float) -> Trees:
    deadline = time.monotonic() + seconds
    rows = np.random.default_rng(seed).permutation(rows)[:_MAX_GROVE_ROWS]
    affordable = _TREES_PER_GROVE * _MAX_GROVE_VALUES // (len(rows) * min(X.shape[1], MAX_COLUMNS))
    n_trees = int(np.clip(min(affordable, len(rows) // 8), _MIN_TREES_PER_GROVE, _TREES_PER_GROVE))
    return Trees.fit(X[rows], classes[rows], classes.max() + 1, n_trees, seed, deadline)


def _mean_votes(groves: list[Trees], X: Matrix) -> np.ndarray:
    total = np.sum([grove.votes(X) for grove in groves], axis=0)
    return total / sum(len(grove.roots) for grove in groves)
