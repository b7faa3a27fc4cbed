"""``jointlabel evaluate``."""

from typing import Any

from .._console import show, show_json, show_table, tell
from .._models import AsJson, Model, Objective, Trust, count, open_model, percent, show_triage
from .._options import Data, Labels, with_reading_flags

_SHARES = {
    "exact_match": "Exact match (every tag right)",
    "baseline_exact_match": "  always giving the commonest set",
    "f1": "Per-row F1",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "hamming_loss": "Hamming loss",
    "calibration_error": "Calibration error",
}
_MOST_LISTED = 10


@with_reading_flags
def command(
    model: Model,
    data: Data,
    labels: Labels = None,
    objective: Objective = None,
    as_json: AsJson = False,
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on a tagged file that it did not learn from."""
    tagger = open_model(model, trust, objective)
    report = tagger.evaluate(tagger.read(data, labels, **reading))
    if unseen := report["unseen_labels"]:
        listed = [f"{name} ({count(rows, 'row')})" for name, rows in unseen.items()]
        more = f" and {len(listed) - _MOST_LISTED:,} more" if listed[_MOST_LISTED:] else ""
        shown = ", ".join(listed[:_MOST_LISTED])
        tell(f"Warning: tags that the model never saw count as misses: {shown}{more}.")
    held_out = tagger.held_out_
    same_size = held_out and report["rows"] == tagger.n_rows_
    if same_size and report["exact_match"] > held_out["exact_match"]:
        tell(
            f"Warning: {data} has as many rows as the model learnt from. If it is the training "
            f"file, these scores are too high: held-out rows gave an exact match of "
            f"{percent(held_out['exact_match'])}."
        )
    if as_json:
        show_json(report)
        return
    scores = [(title, percent(report[name])) for name, title in _SHARES.items() if name in report]
    show_table([f"On {count(report['rows'], 'row')}", "Score"], scores)
    if "triage" in report:
        show(f"\nWith thresholds from {report['thresholds_from']}:")
        show_triage(report["triage"])
    _show_labels(report["labels"])


def _show_labels(labels: dict[str, dict[str, Any]]) -> None:
    used = [name for name, scores in labels.items() if scores["f1"] is not None]
    used.sort(key=lambda name: labels[name]["f1"])
    rows = []
    for name in used[:_MOST_LISTED]:
        n_rows, *shares = labels[name].values()
        rows.append((name, f"{n_rows:,}", *map(percent, shares)))
    show()
    show_table(["Weakest tags", "Rows", "Precision", "Recall", "F1"], rows)
    if rest := used[_MOST_LISTED:]:
        show(f"and {len(rest):,} more, which --json lists.")
