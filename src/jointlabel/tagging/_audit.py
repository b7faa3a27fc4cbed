"""Finding the rows whose tags a model, trained on the other rows, finds hard to believe."""

from typing import Any

import numpy as np
import pandas as pd

from ._answers import Answers, tag_cells
from ._held_out import is_right


def suspects(
    given: np.ndarray, answers: Answers, names: list[str], separator: str | None, index: Any
) -> pd.DataFrame:
    """List the rows whose out-of-fold answer differs from their tags, the most doubtful first."""
    sets, on = answers["sets"], given == 1
    columns = {
        "given_labels": tag_cells(on, names, separator),
        "suggested_labels": tag_cells(sets, names, separator),
        "given_probability": np.exp(answers["log_prob"]),
        "confidence": answers["confidence"],
    }
    # A row that is merely hard gives every set a low probability, so the two sets are compared.
    doubt = answers["confidence"] * (np.log(answers["confidence"]) - answers["log_prob"])
    order = np.argsort(-doubt, kind="stable")
    return pd.DataFrame(columns, index=index).iloc[order[~is_right(given, sets)[order]]]
