"""Warnings about scores and tags."""

import warnings
from typing import Any

from ...decisions import Rules
from ...runtime import first_few
from .._examples import Examples

# Any two samples of real text share a few rows.
MANY_TRAINED = 0.02
# Another objective may give exact matches away, and fails only if it finds hardly a tag.
_LEAST_USEFUL_F1 = 0.1


def warn_of_broken_rules(rules: Rules, examples: Examples) -> None:
    """Name the rows that break each rule."""
    labels = examples.labels
    for rule, rows in rules.violations(labels.matrix, labels.label_names).items():
        place = f"row{'s' * (len(rows) > 1)} {first_few(examples.row_names[rows])}"
        warnings.warn(f"The training tags break the rule {rule} in {place}.", stacklevel=4)


def warn_of_unseen(rows_by_tag: dict[str, int]) -> None:
    """Name the tags of scored rows that the model lacks."""
    if rows_by_tag:
        listed = first_few(f"{name} ({n:,} row{'s' * (n > 1)})" for name, n in rows_by_tag.items())
        warnings.warn(f"Tags that the model never saw count as misses: {listed}.", stacklevel=3)


def warn_of_weak_model(held_out: dict[str, Any]) -> None:
    """Warn if ignoring the features would score as well."""
    score, baseline = held_out["exact_match"], held_out["baseline_exact_match"]
    serves_other = held_out["objective"] not in ("exact_match", None)
    if score <= baseline and not (serves_other and held_out["micro_f1"] >= _LEAST_USEFUL_F1):
        warnings.warn(
            f"The model does not beat the baseline: its exact match is {score:.1%}, and always "
            f"giving the commonest set gets {baseline:.1%}. Check the tags and columns. If blank "
            "tags mean not yet tagged, use --blank-tags unknown.",
            stacklevel=4,
        )


def warn_of_trained_rows(
    report: dict[str, Any], held_out: dict[str, Any] | None, n_trained: int | None
) -> None:
    """Warn if the rows that were scored include many that the model trained on."""
    n_rows, n_seen = report["rows"], report.get("rows_trained_on")
    if n_seen is None:  # The model keeps no fingerprints of its rows, so only their number tells.
        if not held_out or n_rows != n_trained or report["exact_match"] <= held_out["exact_match"]:
            return
        found = "These are as many rows as the model trained on. If this is the training file,"
    elif n_seen > MANY_TRAINED * n_rows:
        found = f"The model trained on {n_seen:,} of these {n_rows:,} rows, or their copies, so"
    else:
        return
    fair = f" Held-out rows gave {held_out['exact_match']:.1%}." if held_out else ""
    if (new := report.get("exact_match_on_new_rows")) is not None:
        fair = f" The other rows have an exact match of {new:.1%}."
    warnings.warn(f"{found} the scores are too high.{fair}", stacklevel=3)
