"""Generated support tickets, for the demo and the manual's examples."""

import numpy as np
import pandas as pd

# Some phrases fit two tags, so that a ticket can be truly ambiguous.
_PHRASES = {
    "billing": ["charged twice", "the invoice is wrong", "about my payment", "about my order"],
    "bug": ["the app crashes", "I get an error", "it does not work", "cannot get in"],
    "delivery": ["the parcel is late", "no tracking number", "about my order", "still waiting"],
    "login": ["forgot my password", "my account is locked", "cannot get in", "it does not work"],
    "refund": ["I want my money back", "please cancel it", "about my payment", "still waiting"],
    "security": ["someone used my card", "that was not me", "my account is locked"],
}
_SITUATIONS = {
    "billing": 14,
    "billing;refund": 16,
    "billing;refund;security": 6,
    "bug": 14,
    "bug;login": 8,
    "delivery": 16,
    "delivery;refund": 10,
    "login": 8,
    "login;security": 8,
}
_OPENINGS = ["Hello,", "Hi there,", "Good morning,", "Urgent:", "Please help,"]
_CHANCE_OF_MENTION = 0.75
_CHANCE_OF_STRAY_PHRASE = 0.2


def generate_tickets(n_rows: int, seed: int = 0) -> pd.DataFrame:
    """Return a table with a ``text`` column, and a ``tags`` column of names joined by ``;``."""
    rng = np.random.default_rng(seed)
    shares = np.array(list(_SITUATIONS.values())) / sum(_SITUATIONS.values())
    tags = rng.choice(list(_SITUATIONS), n_rows, p=shares).tolist()
    return pd.DataFrame({"text": [_write(row.split(";"), rng) for row in tags], "tags": tags})


def _write(tags: list[str], rng: np.random.Generator) -> str:
    topics = [tag for tag in tags if rng.random() < _CHANCE_OF_MENTION] or [rng.choice(tags)]
    if rng.random() < _CHANCE_OF_STRAY_PHRASE:
        topics.append(rng.choice(list(_PHRASES)))
    phrases = dict.fromkeys(rng.choice(_PHRASES[topic]) for topic in rng.permutation(topics))
    return f"{rng.choice(_OPENINGS)} {' and '.join(phrases)}."
