"""The sentences that go with the figures, in every format."""

from ..metrics import find_metric
from ._fold import TUNING_FOLDS
from ._record import Findings, Record, View, views
from ._verdicts import POST_HOC_TESTS, TESTS, across_verdict, dataset_verdict, join

BASELINE = "(baseline)"
_RULES = {
    "exact_match": "the most probable set",
    "f1": "the set with the best expected F1",
    "hamming": "the labels that are more likely on than off",
    "micro_thresholds": "one threshold on the label probabilities",
    "macro_thresholds": "a threshold for each label",
}


def heading(dataset: Record) -> str:
    """Name a data set, its size and its folds."""
    return f"{dataset['name']}: {size(dataset)}"


def size(dataset: Record) -> str:
    """Give a data set's size and folds."""
    labels = count_of(len(dataset["labels"]), "label")
    return f"{count_of(dataset['rows'], 'row')}, {labels}, {dataset['protocol']}"


def count_of(number: int, noun: str) -> str:
    """Write a count with its noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def verdicts(view: View) -> list[tuple[str, str]]:
    """Return each metric's title and conclusion on one data set."""
    return [
        (find_metric(metric).title, dataset_verdict(test, view.results))
        for metric, test in view.tests.items()
    ]


def overall_verdicts(findings: Findings) -> list[tuple[str, str]]:
    """Return each metric's title and conclusion across the data sets."""
    return [
        (find_metric(ranking["metric"]).title, across_verdict(ranking, findings.settings["alpha"]))
        for ranking in findings.rankings
    ]


def caveats(view: View) -> list[str]:
    """List the failures, blanks and left-out labels of one data set."""
    notes = [f"{r['method']} failed: {r['error']}" for r in view.results if r["error"] is not None]
    notes += [f"{r['method']}: {text}" for r in view.results for text in r["warnings"][:1]]
    notes += [
        f"{r['method']} was read from a file. Its scores hold only if the tool never trained on "
        "the rows that it predicts."
        for r in view.finished
        if r["seconds"] is None
    ]
    if copies := view.dataset.get("copies"):
        notes.append(f"Copies of other rows: {copies:,} of {view.dataset['rows']:,}.")
    if view.dataset["folds"] > 1 and any(
        value is not None and result["margins"][metric] is None
        for result in view.results
        for metric, value in result["scores"].items()
    ):
        notes.append(
            "A score with no ± has too few folds or rows for an interval: its folds tie, or the "
            "interval would leave the metric's range."
        )
    left_out = {
        name for r in view.results for names in r["undefined_labels"].values() for name in names
    }
    if left_out:
        names = [name for name in view.dataset["labels"] if name in left_out]
        notes.append(
            f"Macro averages leave out {count_of(len(names), 'label')} in the folds where their "
            f"score is undefined: {join(names, 3)}."
        )
    return notes


def legend(findings: Findings, mark: str) -> str:
    """Explain the figures of a table in which ``mark`` picks out the leaders."""
    settings = findings.settings
    metrics = list(map(find_metric, settings["metrics"]))
    plain = [_in_prose(metric.name) for metric in metrics if not metric.is_share]
    losses = [_in_prose(metric.name) for metric in metrics if metric.is_loss]
    text = f"Scores are percentages{f', except {join(plain)}' if plain else ''}."
    if losses:
        text += f" Lower is better for {join(losses)}."
    if any(dataset.get("baseline") for dataset in findings.datasets):
        text += " The baseline always gives the commonest set of the training rows."
    if any(r["scores"][m.name] is None for r in findings.results for m in metrics):
        text += " A blank is a score that the method does not have."
    if all(view.dataset["folds"] == 1 for view in views(findings)):
        return f"{text} {mark} marks the best."
    return (
        f"{text} ± is a {100 * (1 - settings['alpha']):g}% interval. {mark} marks the best, and "
        f"those that cannot be told from it ({TESTS[settings['test']]}, Holm-adjusted over all "
        f"pairs, at {100 * settings['alpha']:g}%)."
    )


def decisions(findings: Findings) -> str:
    """Say which answers were scored."""
    used: dict[str, dict[str, None]] = {}
    for result in findings.results:
        for metric, rule in result["decisions"].items():
            used.setdefault(rule, {})[metric] = None
    used.pop("predict", None)
    if not used:
        return "Each method is scored on its own predictions."
    parts = [f"{join(list(map(_in_prose, names)))}, {_RULES[rule]}" for rule, names in used.items()]
    text = (
        f"From one fit, each metric scores the answer that suits it: for {'; for '.join(parts)}. "
        "Other metrics, and methods that cannot do this, use the method's own predictions."
    )
    if any(rule.endswith("thresholds") for rule in used):
        text += (
            f" Thresholds are tuned by {TUNING_FOLDS} smaller fits inside each training fold, "
            "which are timed apart."
        )
    return text


def procedure(findings: Findings) -> list[str]:
    """Describe what a reader needs in order to repeat the comparison."""
    settings = findings.settings
    rule = settings["zero_division"]
    notes = [
        "All methods share the same folds, and scores are means over them.",
        decisions(findings),
        "A row that is rightly left empty scores 1, and macro averages leave out undefined labels."
        if rule == "auto"
        else f"Every 0/0 in precision, recall, F1 and Jaccard counts as {rule:g}.",
    ]
    if findings.rankings:
        notes.append(
            "Across data sets, Friedman's test (in Iman and Davenport's form) is followed by "
            f"{POST_HOC_TESTS[settings['post_hoc']]}. It needs many data sets to find a difference."
        )
    software = ", ".join(f"{name} {number}" for name, number in settings["versions"].items())
    return [
        *notes,
        f"Times are the median seconds a fold, with {settings['n_jobs']} running at once.",
        f"Seed {settings['seed']}; {software}.",
    ]


def _in_prose(metric: str) -> str:
    title = find_metric(metric).title
    return title if metric in ("hamming_loss", "jaccard") else title[0].lower() + title[1:]
