"""The queries that every distribution answers, and the few primitives behind them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from ..labels import Labels, numbered_names
from ..runtime import check_choice, check_number, require_memory, row_chunks
from ._answers import best_for_f_measure, best_for_hamming, size_moments_of
from ._random import fixed_seeds
from ._sets import LabelSets

OBJECTIVES = ("exact_match", "hamming", "f1")
_MAX_LISTED_LABELS = 12
_N_DRAWS = 2000


class LabelDistribution(ABC):
    """A probability distribution over whole label sets, for each of n rows.

    Get one from a model's ``predict_joint``, or from ``maxent_joint``. ``len(joint)`` is n, and
    ``joint[rows]`` takes an integer, slice, index array or mask and returns those rows'
    distribution. Queries work through the rows in bounded memory.

    Attributes
    ----------
    n_labels : int
        The number of labels, L.
    label_names : list of L strings, or None
        The names of the labels, where they are known.
    """

    n_labels: int
    label_names: list[str] | None = None
    # The attributes with one entry a row: arrays, distributions, or lists of those.
    _row_fields: ClassVar[tuple[str, ...]]
    _n_unconverged = 0

    def log_prob(self, Y: Any) -> np.ndarray:
        """Return the log-probability of one label set in each row.

        Parameters
        ----------
        Y : array, sparse matrix or DataFrame of shape (n, L), or n lists of names
            A NaN cell is summed out, which gives the probability of the known cells.

        Returns
        -------
        ndarray of shape (n,)
            Minus infinity for a set outside the support.
        """
        cells = self._read_cells(Y)
        result = np.empty(len(self))
        for rows, part in self._parts():
            result[rows] = part._log_evidence(cells[rows])
        return np.minimum(result, 0.0)

    def marginals(self) -> np.ndarray:
        """Return the probability that each label is on.

        Returns
        -------
        ndarray of shape (n, L)
        """
        result = np.empty((len(self), self.n_labels))
        for rows, part in self._parts():
            result[rows] = np.clip(part._marginals(), 0.0, 1.0)
        return result

    def mode(self) -> np.ndarray:
        """Return the most probable label set of each row.

        Returns
        -------
        integer ndarray of shape (n, L)
        """
        return self.decide("exact_match")

    def top_k(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the ``k`` most probable label sets of each row, best first.

        Parameters
        ----------
        k : int
            A row with fewer possible sets is padded with empty sets of probability 0.

        Returns
        -------
        sets : integer ndarray of shape (n, k, L)
        probabilities : ndarray of shape (n, k)
        """
        check_number("k", k, 1, integer=True)
        sets = self._room_for_sets(k, "k")
        probabilities = np.zeros((len(self), k))
        listed = min(int(k), 2**self.n_labels)
        for rows, part in self._parts(listed):
            best, log_probs = part._top_k(listed)
            sets[rows, :listed] = best * (log_probs > -np.inf)[:, :, None]
            probabilities[rows, :listed] = np.exp(np.minimum(log_probs, 0.0))
        return sets, probabilities

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Draw label sets for each row.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional

        Returns
        -------
        integer ndarray of shape (n, n_samples, L)
        """
        check_number("n_samples", n_samples, 1, integer=True)
        if not isinstance(random_state, np.random.Generator):
            random_state = check_random_state(random_state)
        seeds = np.frombuffer(random_state.bytes(8 * len(self)), "<u8").astype(np.uint64)
        sets = self._room_for_sets(n_samples, "n_samples")
        for rows, part in self._parts(n_samples):
            sets[rows] = part._sample(int(n_samples), seeds[rows])
        return sets

    def condition(self, known: Any) -> "LabelDistribution":
        """Return the distribution once some labels are known.

        Parameters
        ----------
        known : array or DataFrame of shape (n, L)
            0 or 1 where a label is known, and NaN elsewhere.

        Returns
        -------
        LabelDistribution

        Raises
        ------
        ValueError
            If a row's known labels are impossible. The message names the row.
        """
        from ._deferred import Conditioned  # It is a subclass.

        cells = self._read_cells(known)
        for rows, part in self._parts():
            if len(impossible := np.flatnonzero(part._condition(cells[rows])[1] == -np.inf)):
                raise ValueError(
                    f"The known labels of row {rows.start + impossible[0]} are impossible: no set "
                    "that the support, limits and rules allow agrees with them."
                )
        return Conditioned(self, cells)

    def decide(self, objective: str = "exact_match", beta: float = 1.0) -> np.ndarray:
        """Return each row's answer with the best expected score.

        Parameters
        ----------
        objective : {"exact_match", "hamming", "f1"}, default="exact_match"
            "f1" is the per-row F-measure, with 0/0 scored as 1.
        beta : float, default=1.0
            The weight of recall in the F-measure.

        Returns
        -------
        integer ndarray of shape (n, L)
        """
        check_choice("objective", objective, OBJECTIVES)
        check_number("beta", beta, 0, exclusive=True)
        answers = np.empty((len(self), self.n_labels), dtype=np.int64)
        for rows, part in self._parts(min(self.n_labels, 64) if objective == "f1" else 1):
            answers[rows] = part._decide(objective, float(beta))
        return answers

    def __len__(self) -> int:
        first = getattr(self, self._row_fields[0])
        return first.shape[0] if hasattr(first, "shape") else len(first)

    def __getitem__(self, rows: Any) -> Self:
        if isinstance(rows, slice):
            return self._take(rows)
        if isinstance(rows, tuple) or np.ndim(rows) > 1:
            raise IndexError("A distribution is indexed by rows alone.")
        return self._take(np.atleast_1d(np.arange(len(self))[rows]))

    def __repr__(self) -> str:
        return f"<LabelDistribution: {len(self)} rows, {self.n_labels} labels>"

    # A form implements these primitives for one chunk of checked input. Sets are int8.

    @abstractmethod
    def _log_prob(self, sets: np.ndarray) -> np.ndarray:
        """Score m sets in each row: (n, m, L) to (n, m)."""

    @abstractmethod
    def _marginals(self) -> np.ndarray:
        """Return (n, L)."""

    @abstractmethod
    def _top_k(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return distinct sets (n, k, L) and falling log-probabilities (n, k), padded by -inf."""

    @abstractmethod
    def _sample(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        """Return (n, n_samples, L), drawing each row from its own uint64 seed alone."""

    @abstractmethod
    def _condition(self, known: np.ndarray) -> tuple["LabelDistribution", np.ndarray]:
        """Fix cells (n, L) of 0 or 1, with -1 left free, and also return their log-probability.

        An impossible row gets -inf, and any distribution that is free of NaN.
        """

    def _log_evidence(self, cells: np.ndarray) -> np.ndarray:
        """Return the log-probability (n,) of cells (n, L) of 0 or 1, with -1 summed out."""
        result = self._log_prob(np.maximum(cells, 0)[:, None])[:, 0].copy()
        if len(gaps := np.flatnonzero((cells < 0).any(axis=1))):
            result[gaps] = self._take(gaps)._condition(cells[gaps])[1]
        return result

    def _size_moments(self) -> np.ndarray:
        """Return P(label i is on and the set has s labels) at [row, s - 1, i].

        The size axis may stop where no probability is left. This default lists every set for up
        to 12 labels, and samples beyond that.
        """
        if self.n_labels > _MAX_LISTED_LABELS:
            draws = (self._take(rows) for rows in row_chunks(len(self), self._row_bytes(_N_DRAWS)))
            samples = (part._sample(_N_DRAWS, fixed_seeds(len(part))) for part in draws)
            return size_moments_of(
                (sets, np.full(sets.shape[:2], 1 / _N_DRAWS)) for sets in samples
            )
        every = LabelSets.every(self.n_labels).matrix.toarray()
        parts = [part for _, part in self._parts(len(every))]
        listed = (np.tile(every, (len(part), 1, 1)) for part in parts)
        return size_moments_of(
            (sets, np.exp(part._log_prob(sets))) for part, sets in zip(parts, listed, strict=True)
        )

    def _limit_count(
        self, low: np.ndarray, high: np.ndarray
    ) -> tuple["LabelDistribution", np.ndarray]:
        """Keep sets of ``low`` to ``high`` labels, and also return their log-probability."""
        raise NotImplementedError(f"{type(self).__name__} cannot limit the label count exactly.")

    def _decide(self, objective: str, beta: float, limits: np.ndarray | None = None) -> np.ndarray:
        """Return the best answers (n, L). ``limits`` (n, 2) bounds their label counts."""
        if objective == "exact_match":
            return self._top_k(1)[0][:, 0]
        if objective == "hamming":
            return best_for_hamming(self._marginals(), limits)
        return best_for_f_measure(self._size_moments(), beta, limits)

    def _row_bytes(self, n_sets: int) -> float:
        """Estimate the working memory of one row, in a query that handles ``n_sets`` sets."""
        return 32.0 * self.n_labels * n_sets

    def _take(self, rows: slice | np.ndarray) -> Self:
        part = copy.copy(self)
        for name in self._row_fields:
            setattr(part, name, _take_rows(getattr(self, name), rows))
        return part

    def _parts(self, n_sets: int = 1) -> Iterator[tuple[slice, Self]]:
        for rows in row_chunks(len(self), self._row_bytes(n_sets)):
            yield rows, self._take(rows)

    def _read_cells(self, Y: Any) -> np.ndarray:
        if not isinstance(Y, list | tuple) and np.ndim(Y) == 1 and np.asarray(Y).dtype != object:
            Y = np.asarray(Y).reshape((-1, 1) if self.n_labels == 1 else -1)
        names = self.label_names or numbered_names(self.n_labels)
        matrix = Labels.parse(Y, names)
        if matrix.shape[0] != len(self):
            raise ValueError(f"Got labels for {matrix.shape[0]} rows, but there are {len(self)}.")
        return matrix.codes()

    def _room_for_sets(self, count: int, setting: str) -> np.ndarray:
        shape = (len(self), int(count), self.n_labels)
        way_out = f"Lower {setting}, or query a slice of the rows at a time."
        require_memory(8.0 * shape[0] * shape[1] * shape[2], f"A result of shape {shape}", way_out)
        return np.zeros(shape, dtype=np.int64)


def _take_rows(value: Any, rows: slice | np.ndarray) -> Any:
    if isinstance(value, list):
        return [_take_rows(item, rows) for item in value]
    if isinstance(value, LabelDistribution):
        return value._take(rows)
    return None if value is None else value[rows]
