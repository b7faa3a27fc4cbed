"""The model that ``jointlabel train`` saves. Each command is one of its methods."""

import dataclasses
import math
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..data import Dataset, Layout, match_columns, read
from ..decisions import Rules
from ..distributions import LabelDistribution
from ..learners import take_rows
from ..models import METHODS
from ..runtime import check_number
from ._answers import Question, as_columns, require_joint
from ._audit import suspects
from ._evaluation import evaluation
from ._explanation import strongest_features
from ._files import Source, tag_file
from ._inputs import aligned_examples, known_cells, row_index
from ._training import TableModel


def _has_joint(tagger: "Tagger") -> bool:
    model = getattr(tagger, "estimator_", tagger.estimator)
    return hasattr(METHODS[model].load() if model in METHODS else model, "predict_joint")


class Tagger(TableModel):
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

    @available_if(_has_joint)
    def predict_joint(self, X: Any) -> LabelDistribution:
        """Give each row's distribution over whole label sets, if the method has one.

        Parameters
        ----------
        X : rows, as in ``fit``

        Returns
        -------
        LabelDistribution
        """
        rows = self._check_rows(X)
        return self.estimator_.predict_joint(self._numbers(rows))

    def tag(
        self,
        X: Any,
        *,
        target_accuracy: float | None = None,
        probabilities: bool = False,
        runners_up: int = 0,
        known: Any = None,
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
        question = Question(self.objective, rules, probabilities, runners_up)
        return self._tag(question, self._threshold(target_accuracy, question, known), X, known)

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
        labels: Any = None,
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
        question = Question(self.objective, rules, probabilities, runners_up)
        tag = partial(
            self._tag, question, self._threshold(target_accuracy, question, known or None)
        )
        layout = self._layout_for(source, labels, reading)
        return tag_file(
            tag, layout, source, output, labels=labels, known=known, prefix=prefix, reading=reading
        )

    def read(self, source: Source, labels: Any = None, **reading: Any) -> Dataset:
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

    def evaluate(self, X: Any, y: Any = None) -> dict[str, Any]:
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
        rows, truth, unseen = aligned_examples(X, y, self.label_names_)
        if not len(kept := np.flatnonzero(~np.isnan(truth).all(axis=1))):
            raise ValueError("No row has known labels, so there is nothing to score.")
        rows, truth = take_rows(rows, kept), truth[kept]
        question = Question(self.objective, probabilities=True)
        answers = self._ask(rows, question, truth=truth[:, : len(self.label_names_)])
        triage = self.triage_ if self._thresholds_apply(question) else None
        return evaluation(truth, answers, self.label_names_ + unseen, self._baseline, triage)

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

    def audit(self, X: Any, y: Any = None, *, cv: int = 5) -> pd.DataFrame:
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
        judge = clone(self)
        require_joint(judge._new_model(), "An audit")
        rows, Y, index = judge._start(X, y)
        if len(index) < cv:
            raise ValueError(f"An audit in {cv} folds needs {cv} tagged rows; got {len(index)}.")
        folds = KFold(cv, shuffle=True, random_state=self.random_state).split(index)
        tested, answers = judge._out_of_fold(rows, Y, list(folds))
        separator = X.layout.tag_separator if isinstance(X, Dataset) else None
        return suspects(Y[tested].toarray(), answers, judge.label_names_, separator, index[tested])

    def _tag(self, question: Question, threshold: float | None, X: Any, known: Any) -> pd.DataFrame:
        names = self.label_names_
        extra: list[str] = []
        if known is not None:
            index = row_index(X if hasattr(X, "iloc") or not hasattr(known, "iloc") else known)
            cells, extra, kept = known_cells(X, known, names)
            known = pd.DataFrame(cells, index=index)
        answers = self._ask(X, question, known)
        if extra:
            answers["sets"] = np.hstack([answers["sets"], kept])
        separator = self._layout.tag_separator if self._layout else None
        return as_columns(answers, names + extra, separator, threshold).set_axis(row_index(X))

    def _threshold(self, target: float | None, question: Question, known: Any) -> float | None:
        """Check that the model can answer, and return the lowest confidence to accept."""
        check_number("runners_up", question.runners_up, 0, integer=True)
        jobs = {
            "A target accuracy": target is not None,
            "Listing runners-up": question.runners_up,
            "Using known tags": known is not None,
            "Obeying rules": question.rules is not None,
        }
        for job in filter(jobs.get, jobs):
            require_joint(self.estimator_, job)
        if target is None:
            return None
        check_number("The target accuracy, a share such as 0.9,", target, 0, 1, exclusive=True)
        if self.triage_ is None:
            raise ValueError(
                "A target accuracy needs held-out results, and this model has none. Make it with "
                "`jointlabel train` or Tagger, on ten rows or more, and leave the hold-out on."
            )
        if not self._thresholds_apply(question):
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

    def _thresholds_apply(self, question: Question) -> bool:
        measured = (self.held_out_ or {}).get("objective")
        return question.rules is None and self._objective() == measured

    def _layout_for(self, source: Source, labels: Any, reading: dict[str, Any]) -> Layout:
        # A model that was fitted on a bare matrix takes the file's columns as they come.
        layout = self._layout or read(source, labels or False, **reading).layout
        return dataclasses.replace(layout, label_names=self.label_names_)
