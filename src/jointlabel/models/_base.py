"""What every model shares: checking input, working in chunks, and reading answers off a joint."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..distributions import (
    OBJECTIVES,
    LabelDistribution,
    dense_labels,
    numbered_names,
    parse_labels,
)
from ..learners import Logistic, count_rows, needs_numbers, take_rows
from ..maxent import warn_unconverged
from ..runtime import check_choice, require_memory, row_chunks, run_parallel
from ._validation import check_features, check_groups, check_target, check_weights, groups_for

_MAX_CHUNK_ROWS = 4096
_MIN_PARALLEL_ROWS = 32
_PROBABILITY_FLOOR = 1e-15


class MultiLabelModel(ClassifierMixin, BaseEstimator, ABC):
    """The base of every method. A subclass writes ``_fit`` and ``_predict_proba``.

    Attributes
    ----------
    label_names_ : list of L strings
        The labels, in column order. Unnamed columns are "0", "1" and so on.
    classes_ : ndarray of shape (L, 2)
        0 and 1 for each label. After a one-dimensional ``y``, its two values.
    """

    # Whether ``_fit`` leaves NaN cells out, and whether the method itself computes with X.
    _takes_unknown: ClassVar[bool] = False
    _computes_with_features: ClassVar[bool] = False
    # Under scikit-learn's metadata routing, the splitter's groups reach the inner folds too.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, m)
        y : array, sparse matrix or DataFrame of shape (n, L), or n lists of label names
            Cells are 0 or 1. Some methods also take NaN, for unknown.
        groups : array of shape (n,), optional
            Rows that share a value, such as copies, stay on one side of every inner split.

        Returns
        -------
        self
        """
        return self._check_and_fit(X, y, None, groups)

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label set for each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, m)

        Returns
        -------
        integer ndarray of shape (n, L)
        """
        answers = self._answer("_predict", X, np.int8)
        return self.classes_[answers[:, 0]] if self.classes_.ndim == 1 else answers.astype(np.int64)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give each label's probability: the marginals, in a method that has a joint.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, m)

        Returns
        -------
        ndarray of shape (n, L)
            Strictly between 0 and 1.
        """
        chances = self._answer("_predict_proba", X, np.float64)
        np.clip(chances, _PROBABILITY_FLOOR, 1 - _PROBABILITY_FLOOR, out=chances)
        return np.hstack([1 - chances, chances]) if self.classes_.ndim == 1 else chances

    def predict_labels(self, X: Any) -> list[list[str]]:
        """Predict each row's labels by name.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, m)

        Returns
        -------
        list of n lists of names
        """
        answers = self._answer("_predict", X, np.int8)
        return [[self.label_names_[index] for index in np.flatnonzero(row)] for row in answers]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose known labels are all predicted right.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, m)
        y : labels in any form that ``fit`` takes
        sample_weight : array of shape (n,), optional

        Returns
        -------
        float
        """
        check_is_fitted(self)
        if self.classes_.ndim == 1:
            return super().score(X, y, sample_weight)
        answers = self._answer("_predict", X, np.int8)
        target = check_target(y, len(answers))
        # A held-out row may carry a name that training never saw, which makes it a miss.
        names = self.label_names_
        is_matrix = getattr(y, "shape", ())[1:] == (len(names),)
        if not is_matrix and target.names != numbered_names(len(target.names)):
            names = names + sorted(set(target.names) - set(names))
        truth = dense_labels(parse_labels(y, names)[0])
        answers = np.pad(answers, ((0, 0), (0, len(names) - answers.shape[1])))
        given = check_weights(sample_weight, len(answers))
        weights = np.where((truth >= 0).any(axis=1), 1.0 if given is None else given, 0.0)
        if not weights.any():
            raise ValueError("Nothing can be scored: every label in y is unknown.")
        return float(np.average(((truth == answers) | (truth < 0)).all(axis=1), weights=weights))

    def set_params(self, **params: Any) -> Self:
        """Change settings. ``estimator__C`` also reaches the default learner."""
        nested = any(key.startswith("estimator__") for key in params)
        if nested and params.get("estimator", getattr(self, "estimator", False)) is None:
            params = params | {"estimator": self._default_learner()}
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        return "classes_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = True
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        if not self._needs_numbers() and isinstance(self.estimator, BaseEstimator):
            learner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = learner.sparse, learner.allow_nan
        return tags

    @abstractmethod
    def _fit(self, X: Any, Y: sparse.csr_array, sample_weight: np.ndarray | None) -> None:
        """Learn from checked rows. Y (n, L) stores 1, or NaN if the class takes unknown cells.

        A method that holds rows out adds ``groups=None``, and gets each row's group number.
        """

    def _predict(self, X: Any) -> np.ndarray:
        """Return 0/1 answers (n, L) for one chunk of checked rows."""
        return self._predict_proba(X) > 0.5

    @abstractmethod
    def _predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities (n, L) for one chunk of checked rows."""

    def _default_learner(self) -> Any:
        """Return the learner that ``estimator=None`` stands for."""
        return Logistic()

    def _row_bytes(self) -> float:
        """Estimate the working memory for predicting one row."""
        return 64.0 * len(self.label_names_)

    def _needs_numbers(self) -> bool:
        return self._computes_with_features or needs_numbers(getattr(self, "estimator", None))

    def _check_and_fit(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        # A failed fit must not leave an old model behind new names.
        self.__dict__.pop("classes_", None)
        X = check_features(self, X, numbers=self._needs_numbers(), reset=True)
        Y, self.label_names_, classes = check_target(y, count_rows(X))
        if not self._takes_unknown and np.isnan(Y.data).any():
            label = self.label_names_[Y.indices[np.isnan(Y.data)][0]]
            raise ValueError(
                f"Label {label!r} has unknown (NaN) cells, which {type(self).__name__} cannot "
                "leave out. These methods can: auto, maxent, br, pcc and cbm, among others."
            )
        numbers = check_groups(groups, count_rows(X))
        self._fit(
            X, Y, check_weights(sample_weight, count_rows(X)), **groups_for(self._fit, numbers)
        )
        self.classes_ = classes
        return self

    def _check_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return check_features(self, X, numbers=self._needs_numbers(), reset=False)

    def _chunks(self, n_rows: int) -> list[slice]:
        n_workers = effective_n_jobs(getattr(self, "n_jobs", None))
        share = max(_MIN_PARALLEL_ROWS, -(-n_rows // n_workers))
        return row_chunks(n_rows, self._row_bytes(), min(share, _MAX_CHUNK_ROWS))

    def _map_chunks(self, function: Callable[..., Any], X: Any, *by_row: Any) -> list[Any]:
        """Apply ``function`` to each chunk of X and of the other arrays, on joblib's workers."""
        chunks = self._chunks(count_rows(X))
        if len(chunks) == 1:
            return [function(X, *by_row)]
        tasks = (
            (
                take_rows(X, np.arange(rows.start, rows.stop)),
                *(None if array is None else array[rows] for array in by_row),
            )
            for rows in chunks
        )
        n_jobs = getattr(self, "n_jobs", None)
        return run_parallel(function, tasks, n_jobs, description="Predicting", total=len(chunks))

    def _answer(self, query: str, X: Any, dtype: type) -> np.ndarray:
        X = self._check_rows(X)
        n_rows, n_labels = count_rows(X), len(self.label_names_)
        require_memory(
            16.0 * n_rows * n_labels, f"Predicting {n_rows:,} rows", "Predict fewer rows at a time."
        )
        parts = self._map_chunks(partial(self._answer_chunk, query, dtype), X)
        warn_unconverged(sum(count for _, count in parts), n_rows)
        return np.concatenate([np.empty((0, n_labels), dtype), *(part for part, _ in parts)])

    def _answer_chunk(self, query: str, dtype: type, X: Any) -> tuple[np.ndarray, int]:
        """Return a chunk's answers, and how many of its rows a solver failed on."""
        return np.asarray(getattr(self, query)(X), dtype), 0


class JointModel(MultiLabelModel):
    """A method with a distribution over label sets. A subclass writes ``_fit`` and ``_joint``."""

    objective: str

    def predict_joint(self, X: Any) -> LabelDistribution:
        """Give each row's distribution over whole label sets.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, m)

        Returns
        -------
        LabelDistribution
        """
        return self._hand_over(self._joint(self._check_rows(X)))

    @abstractmethod
    def _joint(self, X: Any) -> LabelDistribution:
        """Return the distribution of checked rows."""

    def _decode(self, joint: LabelDistribution) -> np.ndarray:
        """Read the prediction off a joint."""
        return joint.decide(self.objective)

    def _predict(self, X: Any) -> np.ndarray:
        return self._decode(self._joint(X))

    def _predict_proba(self, X: Any) -> np.ndarray:
        return self._joint(X).marginals()

    def _check_and_fit(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Self:
        check_choice("objective", self.objective, OBJECTIVES)
        return super()._check_and_fit(X, y, sample_weight, groups)

    def _answer_chunk(self, query: str, dtype: type, X: Any) -> tuple[np.ndarray, int]:
        joint = self._joint(X)
        answers = self._decode(joint) if query == "_predict" else joint.marginals()
        return np.asarray(answers, dtype), joint._n_unconverged

    def _hand_over(self, joint: LabelDistribution) -> LabelDistribution:
        warn_unconverged(joint._n_unconverged, len(joint))
        joint.label_names = list(self.label_names_)
        return joint


class TakesWeights(MultiLabelModel):
    """A mixin for methods that honour row weights. The others have no such argument."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n, m)
        y : array, sparse matrix or DataFrame of shape (n, L), or n lists of label names
            Cells are 0 or 1. Some methods also take NaN, for unknown.
        sample_weight : array of shape (n,), optional
            A weight of 2 counts a row twice.
        groups : array of shape (n,), optional
            Rows that share a value, such as copies, stay on one side of every inner split.

        Returns
        -------
        self
        """
        return self._check_and_fit(X, y, sample_weight, groups)
