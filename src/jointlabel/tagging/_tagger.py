"""The model that ``jointlabel train`` saves. Each command is one of its methods."""

import dataclasses
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..data import Dataset, Layout, match_columns, read
from ..decisions import Rules, Triage
from ..distributions import OBJECTIVES, Answer, ImpossibleRowError, LabelDistribution, Question
from ..labels import Labels
from ..models import METHODS, MultiLabelModel, make_model
from ..models.wrappers import Constrained
from ..runtime import Rows, Seed, check_choice, check_number
from ..splits import make_folds
from ._audit import suspects
from ._columns import as_columns
from ._evaluation import evaluation
from ._examples import Examples, known_labels, warn_of_label_column
from ._explanation import feature_spreads, strongest_features
from ._files import Source, tag_file
from ._held_out import (
    Trial,
    commonest_set,
    share_with_set,
    try_on_folds,
    try_on_own_rows,
    try_on_validation,
)
from ._inputs import Table, as_rows, is_numbers, layout_of, refuse_lone_row, row_index
from ._predictor import Predictor, Query, Recipe

LabelSpec: TypeAlias = str | int | Sequence[str] | None
_MOST_SHOWN = 5


def _has_joint(tagger: "Tagger") -> bool:
    model = getattr(tagger, "estimator_", tagger.estimator)
    return hasattr(METHODS[model].load() if model in METHODS else model, "predict_joint")


class Tagger(MultiLabelModel):
    """A model that learns from a raw table, predicts on one, and knows how far to trust itself.

    Parameters
    ----------
    estimator : str or model, default="auto"
        A name from ``list_methods()``, or one of jointlabel's models.
    embed : str or path, optional
    columns : dict of str to str, optional
        Both as in ``TableFeatures``.
    rules : Rules, optional
        Every answer obeys them. Training rows that break one are reported.
    objective : {"exact_match", "hamming", "f1"}, optional
        The score that predictions serve; by default, the model's own. It may change after fitting.
    hold_out : bool, default=True
        Whether ``fit`` also scores the method on held-out rows, which triage needs. That takes up
        to five more fits, or none for "auto". The final model always learns from every row.
    n_jobs : int, optional
    random_state : int, RandomState or None, default=0
        Seeds the folds, and a model that has no seed of its own.

    Attributes
    ----------
    label_names_ : list of L strings
    features_ : transformer
        The fitted ``TableFeatures``, if the rows were a table.
    estimator_ : model
    n_rows_ : int
        The number of rows that it learnt from.
    held_out_ : dict or None
        ``exact_match`` on a number of held-out ``rows``, for an ``objective``, and the
        ``baseline_exact_match`` of always giving the commonest set. ``source`` is "folds", "method"
        (the model's own folds) or "validation". Only the last measures the final model itself.
    triage_ : Triage or None
        Fitted on those rows.
    """

    def __init__(
        self,
        estimator: str | MultiLabelModel = "auto",
        *,
        embed: str | os.PathLike[str] | None = None,
        columns: Mapping[str, str] | None = None,
        rules: Rules | None = None,
        objective: str | None = None,
        hold_out: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.embed = embed
        self.columns = columns
        self.rules = rules
        self.objective = objective
        self.hold_out = hold_out
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(  # type: ignore[override]
        self,
        X: Rows | Dataset,
        y: Rows | None = None,
        *,
        validation: Dataset | tuple[Rows, Rows] | None = None,
    ) -> Self:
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
        examples, recipe = self._prepare(X, y)
        names = examples.labels.label_names
        if validation is not None:
            X_more, y_more = validation if isinstance(validation, tuple) else (validation, None)
            more = Examples.parse(X_more, y_more, names)
        predictor, numbers, held_out = recipe.fit(examples)
        self.features_, self.estimator_ = predictor.features, predictor.model
        self.label_names_, self.n_rows_ = names, len(examples)
        data = X if isinstance(X, Dataset) and y is None else None
        self._layout = layout_of(data, names, getattr(self.features_, "column_kinds_", {}))
        self._spreads = feature_spreads(numbers)
        self._baseline = commonest_set(examples.labels)
        del numbers
        query, trial = Query(self.objective), None
        if validation is not None:
            trial = try_on_validation(self._predictor(), more, query)
        elif self.hold_out:
            trial = try_on_own_rows(recipe, examples, held_out, query, self.random_state)
        self._record(trial)
        self.classes_ = np.tile([0, 1], (len(names), 1))
        return self

    @available_if(_has_joint)
    def predict_joint(self, X: Rows | Dataset) -> LabelDistribution:
        """Give each row's distribution over whole label sets, if the method has one.

        Parameters
        ----------
        X : rows, as in ``fit``

        Returns
        -------
        LabelDistribution
        """
        rows = self._check_rows(X)
        return self.estimator_.predict_joint(self._predictor().transform(rows))

    def tag(
        self,
        X: Rows | Dataset,
        *,
        target_accuracy: float | None = None,
        probabilities: bool = False,
        runners_up: int = 0,
        known: Rows | None = None,
        rules: Rules | None = None,
    ) -> pd.DataFrame:
        """Return the columns that ``jointlabel predict`` adds, with X's index.

        Parameters
        ----------
        X : rows, as in ``fit``
        target_accuracy : float, optional
            Adds ``needs_review``, so that the other rows are wholly right this often.
        probabilities : bool, default=False
            Adds ``probability_LABEL`` for each label.
        runners_up : int, default=0
            Adds this many pairs of ``runner_up_N`` and ``runner_up_N_confidence``.
        known : n lists of names, or cells of shape (n, L) with NaN where unknown, optional
            Tags that are settled already. A list leaves the tags that it does not name open.
        rules : Rules, optional
            To obey as well as those of training.

        Returns
        -------
        DataFrame
            With ``predicted_labels`` as text, and ``confidence``: the probability of that whole
            set, or NaN if the method has no joint.
        """
        X = self._check_rows(X)
        query = Query(self.objective, rules, probabilities, runners_up=runners_up)
        return self._tag(query, self._threshold(target_accuracy, query, known), X, known)

    def tag_file(
        self,
        source: Source,
        output: Source,
        *,
        target_accuracy: float | None = None,
        probabilities: bool = False,
        runners_up: int = 0,
        known: bool = False,
        rules: Rules | None = None,
        labels: LabelSpec = None,
        prefix: str = "",
        **reading: Any,
    ) -> dict[str, int]:
        """Copy a file's rows to another, with the columns of ``tag`` added, in bounded memory.

        Parameters
        ----------
        source : str or path
        output : str or path
            Its ending chooses CSV, TSV, Excel, Parquet or JSON Lines. It appears only when whole.
        target_accuracy, probabilities, runners_up, rules
            As in ``tag``.
        known : bool, default=False
            Whether to keep the tags, and the written noes, in the file's label columns.
        labels : str or list of str, optional
            Those columns, where they differ from training.
        prefix : str, default=""
            Starts the name of each new column. A name that the file has already is an error.
        **reading
            The options of ``jointlabel.read``.

        Returns
        -------
        dict
            The number of ``rows`` and, given a target, how many have ``needs_review``.
        """
        check_is_fitted(self)
        query = Query(self.objective, rules, probabilities, runners_up=runners_up)
        tag = partial(self._tag, query, self._threshold(target_accuracy, query, known or None))
        layout = self._layout_for(source, labels, reading)
        return tag_file(
            tag, layout, source, output, labels=labels, known=known, prefix=prefix, reading=reading
        )

    def read(self, source: Source, labels: LabelSpec = None, **reading: Any) -> Dataset:
        """Read a file in the way that the training file was read.

        Parameters
        ----------
        source, labels, **reading
            As in ``jointlabel.read``. The label columns are by default those of training.

        Returns
        -------
        Dataset
        """
        check_is_fitted(self)
        data = read(source, labels, like=self._layout, **reading)
        # A model fitted in Python knows no label columns, but may find its labels' own names.
        unlabelled = labels is None and data.Y is None
        if unlabelled and None not in match_columns(self.label_names_, data.feature_names):
            return read(source, self.label_names_, like=self._layout, **reading)
        return data

    def evaluate(self, X: Rows | Dataset, y: Rows | None = None) -> dict[str, Any]:
        """Score predictions on tagged rows. A tag that training never saw counts as a miss.

        Parameters
        ----------
        X, y : as in ``fit``
            Labels are matched by name.

        Returns
        -------
        dict
            ``rows``, the metrics of ``jointlabel.score``, ``baseline_exact_match``, each label's
            scores in ``labels``, and the rows of each of the ``unseen_labels``. With a joint, also
            ``calibration_error`` and ``triage``: what each target's threshold does on these rows.
        """
        check_is_fitted(self)
        examples = Examples.parse(X, y, self.label_names_).labelled("score")
        query = Query(self.objective, marginals=True)
        seen, _ = examples.labels.split(len(self.label_names_))
        answer = self._predictor().answer(examples.rows, query, truth=seen)
        triage = self.triage_ if self._thresholds_apply(query) else None
        return evaluation(examples.labels, answer, self._baseline, triage)

    def explain(self, top: int = 10) -> pd.DataFrame:
        """List each label's strongest words or features, if the model has linear weights.

        Parameters
        ----------
        top : int, default=10
            How many to list for each label.

        Returns
        -------
        DataFrame
            ``label``, ``feature`` and ``effect``: the change in the log odds of the label's own
            classifier when a word or category is present, or a number rises by one standard
            deviation.
        """
        check_is_fitted(self)
        check_number("top", top, 1, integer=True)
        names = self.features_.get_feature_names_out()
        return strongest_features(self.estimator_, names, self._spreads, top)

    def audit(self, X: Rows | Dataset, y: Rows | None = None, *, cv: int = 5) -> pd.DataFrame:
        """List the rows that are probably mis-tagged. This needs no fit, and changes nothing.

        Parameters
        ----------
        X, y : as in ``fit``
        cv : int, default=5
            The number of folds. Each is judged by a model trained on the others.

        Returns
        -------
        DataFrame
            The rows whose ``given_labels`` differ from the ``suggested_labels``, under X's index,
            with ``given_probability`` and the suggestion's ``confidence``. They are ranked by
            ``confidence * log(confidence / given_probability)``.
        """
        check_number("cv", cv, 2, integer=True)
        examples, recipe = self._prepare(X, y)
        _require_joint(recipe.model, "An audit")
        if len(examples) < cv:
            raise ValueError(f"An audit in {cv} folds needs {cv} tagged rows; got {len(examples)}.")
        folds = make_folds(len(examples), cv, random_state=self.random_state)
        trial = try_on_folds(recipe, examples, folds, Query(self.objective))
        return suspects(trial, X.layout.tag_separator if isinstance(X, Dataset) else None)

    def _prepare(self, X: Rows | Dataset, y: Rows | None) -> tuple[Examples, Recipe]:
        """Report what is wrong with tagged rows, and return them with the way to learn them."""
        examples = Examples.parse(X, y)
        warn_of_label_column(examples.rows, y)
        if isinstance(self.rules, Rules):
            _warn_of_broken_rules(self.rules, examples)
        feature_names = X.feature_names if isinstance(X, Dataset) else None
        recipe = Recipe(self._new_model(), self.embed, self.columns, feature_names)
        return examples.labelled("learn from"), recipe

    def _new_model(self) -> MultiLabelModel:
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
        _require_joint(model, "Obeying rules")
        return Constrained(model, self.rules, objective=model.objective)

    def _record(self, trial: Trial | None) -> None:
        self.held_out_: dict[str, Any] | None = None
        self.triage_: Triage | None = None
        if trial is None:
            return
        right = trial.is_right()
        self.held_out_ = {
            "source": trial.source,
            "rows": len(right),
            "exact_match": float(right.mean()),
            "baseline_exact_match": share_with_set(trial.examples.labels, self._baseline),
            "objective": self._objective(),
        }
        if hasattr(self.estimator_, "predict_joint"):
            self.triage_ = Triage().fit(trial.answer.confidence, right)

    def _tag(
        self, query: Query, threshold: float | None, X: Table, known: Rows | None
    ) -> pd.DataFrame:
        names, index = self.label_names_, row_index(X)
        own, kept = (None, None) if known is None else known_labels(X, known, names)
        try:
            answer = self._predictor().answer(X, query, own)
        except ImpossibleRowError as error:
            rows = known.index if isinstance(known, pd.DataFrame) and is_numbers(X) else index
            raise ValueError(
                f"The known tags of row {rows[error.row]} break the model's rules or limits. "
                "Correct that row, or the rules."
            ) from None
        separator = self._layout.tag_separator if self._layout else None
        return as_columns(answer, names, kept, separator, threshold).set_axis(index)

    def _threshold(self, target: float | None, query: Query, known: object) -> float | None:
        """Check that the model can answer, and return the lowest confidence to accept."""
        check_number("runners_up", query.runners_up, 0, integer=True)
        jobs = {
            "A target accuracy": target is not None,
            "Listing runners-up": query.runners_up,
            "Using known tags": known is not None,
            "Obeying rules": query.rules is not None,
        }
        for job in filter(jobs.get, jobs):
            _require_joint(self.estimator_, job)
        if target is None:
            return None
        check_number("The target accuracy, a share such as 0.9,", target, 0, 1, exclusive=True)
        if self.triage_ is None:
            raise ValueError(
                "A target accuracy needs held-out results, and this model has none. Make it with "
                "`jointlabel train` or Tagger, on ten rows or more, and leave the hold-out on."
            )
        if not self._thresholds_apply(query):
            raise ValueError(
                "The thresholds for a target accuracy were measured without these rules or this "
                "objective, so they would promise nothing. Give those in training instead."
            )
        threshold = self.triage_.threshold(target)
        if math.isinf(threshold):
            warnings.warn(
                f"The {self.triage_.n_rows_:,} held-out rows cannot support an accuracy of "
                f"{100 * target:g}%, so every row needs review. Lower the target, or train on more "
                "rows.",
                stacklevel=3,
            )
        elif known is not None:
            message = (
                "The target accuracy was measured on rows with no known tags, and holds for those."
            )
            warnings.warn(message, stacklevel=3)
        return threshold

    def _thresholds_apply(self, query: Query) -> bool:
        measured = (self.held_out_ or {}).get("objective")
        return query.rules is None and self._objective() == measured

    def _layout_for(self, source: Source, labels: LabelSpec, reading: dict[str, Any]) -> Layout:
        # A model that was fitted on a bare matrix takes the file's columns as they come.
        layout = self._layout or read(source, labels or False, **reading).layout
        return dataclasses.replace(layout, label_names=self.label_names_)

    def _predictor(self) -> Predictor:
        self._check_objective(self.estimator_)
        return Predictor(self.features_, self.estimator_, self._layout, self.n_jobs)

    def _answer_rows(
        self,
        X: Table,
        question: Question,
        known: Labels | None = None,
        objective: str | None = None,
        rules: Rules | None = None,
    ) -> Answer:
        wanted = question.marginals, question.top_labels, question.runners_up
        query = Query(objective or self.objective, rules, *wanted)
        return self._predictor().answer(X, query, known, question.truth)

    def _fit(self, X: Table, Y: Rows, sample_weight: np.ndarray | None) -> None:
        self.fit(X, Y)

    def _predict_proba(self, X: Table) -> np.ndarray:
        return self.estimator_.predict_proba(self._predictor().transform(X))

    def _check_rows(self, X: Rows | Dataset) -> Table:
        check_is_fitted(self)
        refuse_lone_row(X, getattr(self.features_, "column_kinds_", ()))
        return as_rows(X)

    def _check_objective(self, model: MultiLabelModel) -> None:
        if self.objective is not None:
            check_choice("objective", self.objective, OBJECTIVES)
            _require_joint(model, "Choosing an objective")

    def _objective(self) -> str | None:
        return self.objective or getattr(self.estimator_, "objective", None)

    def _needs_numbers(self) -> bool:
        return False


def _require_joint(model: MultiLabelModel, job: str) -> None:
    if not hasattr(model, "predict_joint"):
        raise ValueError(
            f"{job} needs a distribution over label sets, and {type(model).__name__} has none. "
            "Use a method that has one, such as auto or maxent."
        )


def _warn_of_broken_rules(rules: Rules, examples: Examples) -> None:
    labels = examples.labels
    for rule, rows in rules.violations(labels.matrix, labels.label_names).items():
        shown = ", ".join(map(str, examples.index[rows[:_MOST_SHOWN]]))
        more = f" and {len(rows) - _MOST_SHOWN:,} more" if len(rows) > _MOST_SHOWN else ""
        place = f"row{'s' * (len(rows) > 1)} {shown}{more}"
        warnings.warn(f"The training tags break the rule {rule} in {place}.", stacklevel=4)
