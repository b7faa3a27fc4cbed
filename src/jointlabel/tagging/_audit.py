"""Finding the rows whose tags a model, trained on the other rows, finds hard to believe."""

import numpy as np
import pandas as pd

from ..data import join_tags
from ..labels import Labels
from ._held_out import Trial


def suspects(trial: Trial, separator: str | None, index: pd.Index) -> pd.DataFrame:
    """List the rows whose out-of-fold answer differs from their tags, the most doubtful first."""
    given, answer = trial.examples.labels, trial.answer
    assert answer.log_prob is not None
    names = given.label_names
    columns = {
        "given_labels": join_tags(given.to_lists(), names, separator),
        "suggested_labels": join_tags(Labels(answer.sets, names).to_lists(), names, separator),
        "given_probability": np.exp(answer.log_prob),
        "confidence": answer.confidence,
    }
    # A row that is merely hard gives every set a low probability, so the two sets are compared.
    doubt = answer.confidence * (np.log(answer.confidence) - answer.log_prob)
    order = np.argsort(-doubt, kind="stable")
    table = pd.DataFrame(columns, index=index[trial.examples.positions])
    return table.iloc[order[~trial.is_right()[order]]]
