"""The half of a Tagger that learns: features, then a model, then a held-out score."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..data import Dataset, TableFeatures
from ..decisions import Rules, Triage
from ..distributions import OBJECTIVES, complete_rows, numbered_names, unknown_cells
from ..learners import take_rows
from ..models import MultiLabelModel, make_model
from ..models.wrappers import Constrained
from ..models.wrappers._joint_wrapper import named_labels
from ..runtime import check_choice, track
from ._answers import Answers, Question, answer, join, no_answers, require_joint
from ._explanation import feature_spreads
from ._held_out import (
    FEWEST_ROWS,
    commonest_set,
    held_out_folds,
    is_right,
    share_with_set,
)
from ._inputs import (
    NumberFeatures,
    aligned_examples,
    as_in_training,
    as_rows,
    is_numbers,
    layout_of,
    named_examples,
    refuse_lone_row,
    row_index,
    warn_of_leak,
)

_MOST_SHOWN = 5


class TableModel(MultiLabelModel):
    """Features and a model as one estimator. ``Tagger`` documents the settings."""

    features_: Any
    _baseline: Any

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        embed: str | os.PathLike[str] | None = None,
        columns: Mapping[str, str] | None = None,
        rules: Rules | None = None,
        objective: str | None = None,
        hold_out: bool = True,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.embed = embed
        self.columns = columns
        self.rules = rules
        self.objective = objective
        self.hold_out = hold_out
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, validation: Any = None) -> Self:
        """Learn from tagged rows. Rows whose labels are all unknown are left out.

        Parameters
        ----------
        X : result of ``jointlabel.read``, DataFrame, list of texts, or numeric matrix
        y : n lists of label names, or 0/1 columns of shape (n, L)
            Not needed with the result of ``jointlabel.read``.
        validation : result of ``jointlabel.read``, or a pair (X, y), optional
            Further tagged rows, never trained on, that give the score and the triage thresholds.

        Returns
        -------
        self
        """
        self.__dict__.pop("classes_", None)
        rows, Y, _ = self._start(X, y)
        if validation is not None:
            X_more, y_more = validation if isinstance(validation, tuple) else (validation, None)
            validation = aligned_examples(X_more, y_more, self.label_names_)[:2]
        self._fit(rows, Y, None)
        self._layout = layout_of(X, y, self.label_names_, self.features_)
        self._baseline = commonest_set(Y)
        self.held_out_: dict[str, Any] | None = None
        self.triage_: Triage | None = None
        if validation is not None:
            self._validate(*validation)
        elif self.hold_out:
            self._hold_out(rows, Y)
        self.classes_ = np.tile([0, 1], (Y.shape[1], 1))
        return self

    def _start(self, X: Any, y: Any) -> tuple[Any, sparse.csr_array, Any]:
        """Note the names, report broken rules, and return the labelled rows with their index."""
        rows, Y, names = named_examples(X, y)
        warn_of_leak(rows, y)
        self.label_names_ = names or numbered_names(Y.shape[1])
        self._feature_names = X.feature_names if isinstance(X, Dataset) else None
        index = row_index(rows)
        if isinstance(self.rules, Rules):
            _report_violations(self.rules.violations(Y, self.label_names_), index)
        unknown = unknown_cells(Y)
        kept = np.flatnonzero(unknown.sum(axis=1) < Y.shape[1])
        if not len(kept):
            raise ValueError("No row has known labels, so there is nothing to learn from.")
        self.n_rows_ = len(kept)
        if len(kept) == len(index):
            return rows, Y, index
        return take_rows(rows, kept), Y[kept], index[kept]

    def _fit(self, X: Any, Y: sparse.csr_array, sample_weight: np.ndarray | None) -> None:
        model = self._new_model()
        if not is_numbers(X):
            self.features_ = TableFeatures(self.embed, columns=self.columns).fit(X)
        elif self.embed is not None or self.columns:
            raise ValueError("Embeddings and column kinds need a table, and this data is numbers.")
        else:
            self.features_ = NumberFeatures(self._feature_names).fit(X)
        numbers = self.features_.transform(X)
        self._spreads = feature_spreads(numbers)
        with _ignoring("Some training rows"):  # _start has named them by the table's own index.
            self.estimator_ = model.fit(numbers, named_labels(Y, self.label_names_))

    def _new_model(self) -> Any:
        if isinstance(self.estimator, str):
            model = make_model(self.estimator)
        elif isinstance(self.estimator, MultiLabelModel):
            model = clone(self.estimator)
        else:
            raise ValueError(
                "estimator must be a method's name or one of jointlabel's models, such as "
                f"'maxent' or MaxEnt(LogisticRegression()); got {self.estimator!r}."
            )
        for name in ("n_jobs", "random_state"):
            unset = isinstance(self.estimator, str) or getattr(model, name, 0) is None
            if unset and hasattr(model, name):
                model.set_params(**{name: getattr(self, name)})
        self._check_objective(model)
        if self.rules is None:
            return model
        require_joint(model, "Obeying rules")
        return Constrained(model, self.rules, objective=model.objective)

    def _hold_out(self, X: Any, Y: sparse.csr_array) -> None:
        model = self.estimator_
        if len(complete_rows(Y)) < FEWEST_ROWS:
            return
        if _has_own_folds(model) and self._objective() == "exact_match":
            baseline = share_with_set(Y, self._baseline)
            self._record("method", model.held_out_confidence_, model.held_out_correct_, baseline)
            return
        # A method that cross-validates inside is too slow to repeat five times.
        slow = _has_own_folds(model if self.rules is None else model.estimator_)
        folds = list(held_out_folds(Y, self.random_state, 1 if slow else None))
        try:
            tested, answers = self._out_of_fold(X, Y, folds)
        except ValueError as error:
            message = f"There is no held-out score, as fitting on fewer rows failed: {error}"
            warnings.warn(message, stacklevel=3)
            return
        right = is_right(Y[tested].toarray(), answers["sets"])
        baseline = share_with_set(Y[tested], self._baseline)
        self._record("folds", answers["confidence"], right, baseline)

    def _validate(self, X: Any, truth: np.ndarray) -> None:
        if not len(rows := complete_rows(truth[:, : len(self.label_names_)])):
            raise ValueError("No validation row has all of its labels known.")
        answers, truth = self._ask(take_rows(X, rows), Question(self.objective)), truth[rows]
        baseline = float(is_right(truth, self._baseline).mean())
        right = is_right(truth, answers["sets"])
        self._record("validation", answers["confidence"], right, baseline)

    def _record(self, source: str, confidence: Any, right: np.ndarray, baseline: float) -> None:
        self.held_out_ = {
            "source": source,
            "rows": len(right),
            "exact_match": float(np.mean(right)),
            "baseline_exact_match": baseline,
            "objective": self._objective(),
        }
        if hasattr(self.estimator_, "predict_joint"):
            self.triage_ = Triage().fit(confidence, right)

    def _out_of_fold(
        self, X: Any, Y: sparse.csr_array, folds: Iterable[tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, Answers]:
        """Answer each fold's test rows, with features and a model learnt from its other rows."""
        tested, parts = [], []
        for train, test in track(folds, "Held-out folds"):
            fold = clone(self)
            fold.label_names_, fold._feature_names = self.label_names_, self._feature_names
            fold._layout = None
            with _ignoring("Label .* can never be on|Cells of"):
                fold._fit(take_rows(X, train), Y[train], None)
                question = Question(self.objective)
                parts.append(fold._ask(take_rows(X, test), question, truth=Y[test].toarray()))
            tested.append(test)
        return np.concatenate(tested), join(parts)

    def _ask(self, X: Any, question: Question, known: Any = None, truth: Any = None) -> Answers:
        """Answer in bounded memory: chunks of raw rows, each cut again to suit the model."""
        ask = partial(answer, self.estimator_, question)

        def ask_chunk(rows: Any, *by_row: Any) -> Answers:
            return join(self.estimator_._map_chunks(ask, self._numbers(rows), *by_row))

        self._check_objective(self.estimator_)
        if not X.shape[0]:
            return no_answers(question, len(self.label_names_))
        return join(self._map_chunks(ask_chunk, X, known, truth))

    def _predict(self, X: Any) -> np.ndarray:
        if self.objective is None:
            return self.estimator_._answer("_predict", self._numbers(X), np.int8)
        return self._ask(X, Question(self.objective))["sets"]

    def _predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_._answer("_predict_proba", self._numbers(X), np.float64)

    def _numbers(self, X: Any) -> Any:
        return self.features_.transform(as_in_training(X, self._layout))

    def _check_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        refuse_lone_row(X, self.features_)
        return as_rows(X)

    def _check_objective(self, model: Any) -> None:
        if self.objective is not None:
            check_choice("objective", self.objective, OBJECTIVES)
            require_joint(model, "Choosing an objective")

    def _objective(self) -> str | None:
        return self.objective or getattr(self.estimator_, "objective", None)

    def _needs_numbers(self) -> bool:
        return False


def _has_own_folds(model: Any) -> bool:
    return len(getattr(model, "held_out_correct_", ())) > 0


@contextmanager
def _ignoring(message: str) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message)
        yield


def _report_violations(violations: dict[str, np.ndarray], index: Any) -> None:
    for rule, rows in violations.items():
        shown = ", ".join(map(str, index[rows[:_MOST_SHOWN]]))
        more = f" and {len(rows) - _MOST_SHOWN:,} more" if len(rows) > _MOST_SHOWN else ""
        place = f"row{'s' * (len(rows) > 1)} {shown}{more}"
        warnings.warn(f"The training tags break the rule {rule} in {place}.", stacklevel=4)
