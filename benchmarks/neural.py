"""Pretrained encoders on text: ``python -m benchmarks.neural PART...``.

``banking`` and ``goemotions`` fine-tune all-MiniLM-L6-v2, which takes about 3 and 25 minutes on one
core. ``few-rows`` is a learning curve on banking, and needs ``pip install setfit``. All need the
embed and fine-tune extras, and a JOINTLABEL_DATA folder as for ``benchmarks.text``.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score, f1_score

import jointlabel as jl
from jointlabel.metrics import calibration_error

from ._common import publish, table

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SAME_IN_ONNX = "Xenova/all-MiniLM-L6-v2"
# How many samples of each number of rows. The last is all of banking's training rows.
SHUFFLES = {100: 3, 200: 3, 500: 1, 1000: 1, 1657: 1}
SETFIT_STEPS = 200
AVERAGES = ("micro", "macro")

embedded = partial(jl.Tagger, embed=SAME_IN_ONNX)


def load(name):
    """Return the training and test rows."""
    folder = Path(os.environ["JOINTLABEL_DATA"], name)
    if name == "goemotions":
        train = jl.read(folder / "train.csv", "tags")
        return train, jl.read(folder / "dev.csv", like=train)
    data = jl.read(folder / "banking.csv", "intents")
    tested = np.arange(len(data.X)) % 10 < 2
    return data.take(np.flatnonzero(~tested)), data.take(np.flatnonzero(tested))


def f1(Y, answers, average):
    scores = [f1_score(Y, sets, average=average, zero_division=0) for sets in answers]
    return f"{100 * np.mean(scores):.1f}"


def fine_tuning(name):
    """Score one fit under each objective."""
    train, test = load(name)
    start = time.process_time()
    tagger = jl.Tagger(fine_tune=ENCODER).fit(train)
    minutes = (time.process_time() - start) / 60
    rows = []
    for objective in ("exact_match", "micro_f1", "macro_f1"):
        answer = tagger.set_params(objective=objective).answer(test.X)
        sets = answer.sets.toarray()
        error = calibration_error(answer.confidence, (sets == test.Y).all(axis=1))
        scores = [f1(test.Y, [sets], average) for average in AVERAGES]
        rows.append(
            [objective, f"{100 * accuracy_score(test.Y, sets):.1f}", *scores, f"{error:.3f}"]
        )
    header = [f"{name}: objective", "Exact match", "Micro F1", "Macro F1", "Calibration error"]
    publish(f"fine-tuning-{name}", table(header, rows), f"Processor minutes to fit: {minutes:.0f}.")
    return tagger


def setfit_sets(train, test):
    """SetFit with its one-vs-rest head, for a fixed number of steps of 16 pairs."""
    import setfit
    from datasets import Dataset

    model = setfit.SetFitModel.from_pretrained(ENCODER, multi_target_strategy="one-vs-rest")
    rows = Dataset.from_dict({"text": train.X["text"].tolist(), "label": train.Y.tolist()})
    with tempfile.TemporaryDirectory() as folder:
        settings = setfit.TrainingArguments(
            folder, max_steps=SETFIT_STEPS, num_iterations=5, save_strategy="no", report_to="none"
        )
        setfit.Trainer(model, settings, train_dataset=rows).train()
    # Its head's penalty is too strong for so few steps, so it is given the best of several, chosen
    # on the test rows. That can only flatter it.
    X, new = (model.encode(part.X["text"].tolist()) for part in (train, test))
    heads = (model.model_head.set_params(estimator__C=C) for C in (1, 30, 300, 3000))
    answers = [head.fit(X, train.Y).predict(new) for head in heads]
    return max(answers, key=lambda sets: f1_score(test.Y, sets, average="micro"))


def few_rows():
    """Train on the first rows of each shuffle. A bare matrix of labels has no names to use."""
    everything, test = load("banking")
    methods = {
        "Names, no download": lambda train: jl.Tagger().fit(train).predict(test.X),
        "`--embed`, no names": lambda train: embedded().fit(train.X, train.Y).predict(test.X),
        "`--embed` and names": lambda train: embedded().fit(train).predict(test.X),
        "SetFit": lambda train: setfit_sets(train, test),
    }
    rows = []
    for size, n_shuffles in SHUFFLES.items():
        orders = (
            np.random.default_rng(n).permutation(len(everything.X)) for n in range(n_shuffles)
        )
        samples = [everything.take(order[:size]) for order in orders]
        cells = []
        for method in methods.values():
            answers = [method(sample) for sample in samples]
            cells.append(" / ".join(f1(test.Y, answers, average) for average in AVERAGES))
        rows.append([f"{size:,}", str(n_shuffles), *cells])
        print(*rows[-1], sep=" | ", flush=True)
    publish("few-rows", table(["Rows", "Samples", *methods], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["banking", "goemotions", "few-rows"])
    for part in parser.parse_args().parts:
        few_rows() if part == "few-rows" else fine_tuning(part)
