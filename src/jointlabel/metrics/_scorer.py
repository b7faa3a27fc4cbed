"""The metrics as scikit-learn scorers."""

from dataclasses import dataclass, field
from typing import Self

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from ..runtime import Rows, check_choice
from ._catalogue import find_metric
from ._inputs import names_of
from ._responses import final_step, joint_of, ranking_of
from ._score import ZERO_DIVISION_RULES, score


def make_scorer(name: str, *, zero_division: str | float = "auto") -> "Scorer":
    """Return a metric as a scorer for scikit-learn's ``scoring=``.

    Greater is better, as scikit-learn expects, so losses come back negated.

    Parameters
    ----------
    name : str
        Any metric of :func:`score`, such as "exact_match", "macro_f1" or "log_loss".
    zero_division : "auto", 0 or 1, default="auto"
        As in :func:`score`.
    """
    find_metric(name)
    check_choice("zero_division", zero_division, ZERO_DIVISION_RULES)
    return Scorer(name, zero_division)


@dataclass(unsafe_hash=True)
class Scorer:
    """A picklable ``scorer(estimator, X, Y, sample_weight=None)``."""

    name: str
    zero_division: str | float
    weight_request: bool | str | None = field(default=None, repr=False, compare=False)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing should pass row weights, or under which other name."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the request that scikit-learn's metadata routing reads."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Answer the question that a search puts to each scorer in a dict."""
        return True

    def __call__(
        self, estimator: BaseEstimator, X: Rows, Y: Rows, sample_weight: Rows | None = None
    ) -> float:
        """Score a fitted estimator on the rows ``X``, whose true labels are ``Y``."""
        metric = find_metric(self.name)
        model, X = final_step(estimator, X)
        if metric.needs == "sets":
            argument, method, answer = "Y_pred", "predict", model.predict(X)
        elif metric.needs == "scores":
            argument, method, answer = "probabilities", "predict_proba", ranking_of(model, X)
        else:
            argument, method, answer = "joint", "predict_joint", joint_of(model, X)
        if answer is None:
            raise ValueError(
                f"{self.name} needs {method}, which {type(model).__name__} does not have. "
                "Choose another metric or model."
            )
        value = score(
            Y,
            metrics=[self.name],
            label_names=names_of(getattr(model, "label_names_", None)),
            zero_division=self.zero_division,
            sample_weight=sample_weight,
            **{argument: answer},
        )[self.name]
        return -value if metric.is_loss else value
