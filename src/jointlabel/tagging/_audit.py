"""Finding the rows whose tags a model, trained on the other rows, finds hard to believe."""

import numpy as np
import pandas as pd

from ._columns import tag_cells
from ._held_out import Trial


def suspects(trial: Trial, separator: str | None) -> pd.DataFrame:
    """List the rows whose out-of-fold answer differs from their tags, the most doubtful first."""
    given, answer = trial.examples.labels, trial.answer
    columns = {
        "given_labels": tag_cells(given.on, given.label_names, separator),
        "suggested_labels": tag_cells(answer.sets, given.label_names, separator),
        "given_probability": np.exp(answer.log_prob),
        "confidence": answer.confidence,
    }
    # A row that is merely hard gives every set a low probability, so the two sets are compared.
    doubt = answer.confidence * (np.log(answer.confidence) - answer.log_prob)
    order = np.argsort(-doubt, kind="stable")
    return pd.DataFrame(columns, index=trial.examples.index).iloc[order[~trial.is_right()[order]]]
