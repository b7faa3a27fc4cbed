"""Choosing the rows that give a Tagger its held-out score, and scoring it again without a leak."""

from dataclasses import dataclass, replace
from typing import Any

from ..data import Layout
from ..decisions import F1_OBJECTIVES
from ..models import HeldOut
from ..runtime import Seed
from ._examples import Examples
from ._held_out import Trial, try_on_own_rows, try_on_validation
from ._predictor import Predictor
from ._recipe import Recipe
from .checks._screening import Screened


@dataclass
class Scoring:
    """The training rows, and the settings that say how a fit of them is to be scored."""

    examples: Examples
    validation: Examples | None
    layout: Layout | None
    objective: str | None
    hold_out: bool
    seed: Seed

    def trial(self, recipe: Recipe, predictor: Predictor, held_out: HeldOut) -> Trial | None:
        """Answer held-out rows, if the settings ask for a score or need one."""
        served = self.objective or getattr(predictor.model, "objective", None)
        needs_thresholds = served in F1_OBJECTIVES
        objective = served if needs_thresholds else self.objective
        if self.validation is not None:
            reader = replace(predictor, layout=self.layout)
            return try_on_validation(reader, self.validation, objective)
        if not (self.hold_out or needs_thresholds):
            return None
        trial = try_on_own_rows(recipe, self.examples, held_out, objective, self.seed)
        if trial is None and needs_thresholds:
            raise ValueError(f"The objective {objective} needs ten or more fully tagged rows.")
        return trial

    def report_leaks(
        self, screened: Screened, recipe: Recipe, score: float | None
    ) -> dict[str, Any] | None:
        """Warn of leaks, and return ``Tagger.leaks_``. Given a ``score``, refit without them."""
        if not screened.leaks:
            return None
        ignored = dict.fromkeys(screened.leaks, "ignore")
        without, evidence = None, ""
        if score is not None and set(((screened.kinds or {}) | ignored).values()) != {"ignore"}:
            recipe = replace(recipe, columns={**recipe.columns, **ignored})
            predictor, _, held_out = recipe.fit(self.examples)
            if trial := self.trial(recipe, predictor, held_out):
                without = float(trial.is_right().mean())
                evidence = f" Without, the exact match is {without:.1%} in place of {score:.1%}."
        screened.warn_of_leaks(evidence)
        return {"columns": screened.leaks, "exact_match_without": without}
