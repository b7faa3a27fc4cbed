"""Small generated data, and the answers by which two models are compared."""

import json
from zipfile import ZipFile

import numpy as np
import pandas as pd

import jointlabel as jl
from jointlabel.storage._classes import declarations, find_class

WORDS = {
    "billing": ["invoice", "charged", "payment"],
    "login": ["password", "locked", "signin"],
    "refund": ["refund", "returned", "reimburse"],
}
FILLER = ["please", "help", "today", "account", "again", "thanks", "order", "issue"]


def build(name, **params):
    model = jl.make_model(name, **params)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def numbers(seed=0, n_rows=48):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, (X[:, :3] + X[:, [3]] + rng.normal(size=(n_rows, 3)) > 0).astype(int)


def table(seed=0, n_rows=60):
    """Return tickets with a column of each kind, and tags that each have words of their own."""
    rng = np.random.default_rng(seed)
    tags = [[tag for tag in WORDS if rng.random() < 0.4] for _ in range(n_rows)]
    words = [[*rng.choice(FILLER, 4), *(rng.choice(WORDS[tag]) for tag in row)] for row in tags]
    frame = {
        "id": [f"{row:05}" for row in range(n_rows)],
        "text": [" ".join(rng.permutation(row)) for row in words],
        "channel": rng.choice(["mail", "phone", "chat"], n_rows),
        "amount": rng.gamma(2, 20, n_rows).round(2),
        "opened": [f"2024-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}" for _ in tags],
    }
    return pd.DataFrame(frame), tags


def answers(model, X):
    found = {"sets": model.predict(X), "probabilities": model.predict_proba(X)}
    if hasattr(model, "predict_joint"):
        found["confidence"] = np.exp(model.predict_joint(X).log_prob(found["sets"]))
    return found


def declared_fields(kind):
    return {
        field for entry in declarations(kind) for field in [*entry.fields.split(), *entry.later]
    }


def undeclared_fields(path):
    """Return the attributes of our own classes that are in a file and not in the schema."""
    with ZipFile(path) as archive:
        nodes = json.loads(archive.read("manifest.json"))["nodes"]
    objects = [(find_class(node["class"]), node["state"]) for node in nodes if "class" in node]
    return {
        f"{kind.__name__}.{field}"
        for kind, state in objects
        if kind.__module__.startswith("jointlabel")
        for field in state.keys() - declared_fields(kind)
    }
