"""One small network for all labels, from a shortlisted label's evidence to its log-odds."""

import warnings
from dataclasses import dataclass

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from ...runtime import draw_seeds, row_chunks, run_parallel
from ...splits import Groups, make_folds

_N_NETWORKS = 3
_FEW_ROWS = 200
_LAYERS = (64, 32)
_BATCH = 512
_N_STEPS = 4000
_EPOCHS = (6, 16)
# Below this rank, wrong labels are sampled ever more thinly, and weigh more to make up for it.
_FULL_RANKS = 12

Layers = list[tuple[np.ndarray, np.ndarray]]


@dataclass(eq=False)
class ShortlistReranker:
    """The mean of a few networks, on evidence that is standardised and then clipped."""

    means: np.ndarray
    deviations: np.ndarray
    networks: list[Layers]
    max_deviations: float = 8.0

    @classmethod
    def fit(
        cls, evidence: np.ndarray, truth: np.ndarray, groups: Groups, seed: int, n_jobs: int | None
    ) -> tuple["ShortlistReranker", np.ndarray]:
        """Learn from ``evidence`` (n, K, F) and 0/1 ``truth`` (n, K).

        Also return each row's log-odds (n, K) from a network that did not learn from that row.
        """
        sample = evidence[:: len(evidence) // 1000 + 1].astype(np.float64)
        reranker = cls(sample.mean(axis=(0, 1)), sample.std(axis=(0, 1)) + 0.01, [])
        chances = np.where(truth, 1, np.minimum(1, _FULL_RANKS / (1 + np.arange(truth.shape[1]))))
        sampled = np.random.default_rng(seed).random(truth.shape) < chances
        n_networks = _N_NETWORKS if len(truth) >= _FEW_ROWS else 2
        folds = make_folds(len(truth), n_networks, groups=groups, random_state=seed)

        def examples(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            places, slots = np.nonzero(sampled[rows])
            cells = rows[places], slots
            inputs = reranker._standardise(evidence[cells]).astype(np.float32)
            return inputs, truth[cells], 1 / chances[cells]

        seeds = draw_seeds(seed, len(folds))
        tasks = (
            (*examples(train if len(train) else test), seed)
            for (train, test), seed in zip(folds, seeds, strict=True)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            reranker.networks = run_parallel(
                _fit_network, tasks, n_jobs, description="Reranker", total=len(folds)
            )
        logits = np.empty(truth.shape)
        for (_, test), network in zip(folds, reranker.networks, strict=True):
            for part in row_chunks(len(test), 8 * truth.shape[1] * sum(_LAYERS)):
                logits[test[part]] = _forward(network, reranker._standardise(evidence[test[part]]))
        return reranker, logits

    def logits(self, evidence: np.ndarray) -> np.ndarray:
        """Return the log-odds (n, K) of a chunk of rows."""
        inputs = self._standardise(evidence)
        return np.mean([_forward(network, inputs) for network in self.networks], axis=0)

    def _standardise(self, evidence: np.ndarray) -> np.ndarray:
        inputs = (evidence - self.means) / self.deviations
        return inputs.clip(-self.max_deviations, self.max_deviations, out=inputs)


def _fit_network(inputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, seed: int) -> Layers:
    # One more example of each class keeps the fit defined where the rows have only one.
    inputs = np.pad(inputs, ((0, 2), (0, 0)))
    truth, weights = np.append(truth, [False, True]), np.append(weights, [1, 1]).astype(np.float32)
    batch = int(np.clip(len(truth) // 8, min(128, len(truth)), _BATCH))
    n_epochs = int(np.clip(_N_STEPS * batch // len(truth), *_EPOCHS))
    network = sklearn.neural_network.MLPClassifier(
        _LAYERS,
        # The penalty is charged in every batch, so few examples need more of it.
        alpha=max(0.02, min(0.1, 10 * batch / len(truth))),
        batch_size=batch,
        n_iter_no_change=n_epochs,
        warm_start=True,
        random_state=seed,
    )
    # Few steps must be long ones.
    first_rate = np.clip(0.1 / np.sqrt(n_epochs * len(truth) / batch), 3e-3, 0.02)
    for rate, share in ((first_rate, 0.75), (first_rate / 8, 0.25)):
        network.set_params(learning_rate_init=rate, max_iter=round(share * n_epochs))
        network.fit(inputs, truth, sample_weight=weights)
    # Weights that decayed to almost nothing would slow all arithmetic down.
    layers = [np.where(np.abs(layer) < 1e-12, 0, layer) for layer in network.coefs_]
    return list(zip(layers, network.intercepts_, strict=True))


def _forward(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    values = inputs.reshape(-1, inputs.shape[-1])
    for depth, (weights, intercepts) in enumerate(layers):
        values = (np.maximum(values, 0, out=values) if depth else values) @ weights
        values += intercepts
    return values.reshape(inputs.shape[:-1])
