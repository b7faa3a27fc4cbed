"""From a retriever's shortlists to a distribution."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...distributions import Shortlisted
from ...learners.retrieval import gather
from ...runtime import row_chunks, track
from ...splits import Groups
from .._base import HeldOut
from ._cases import N_LEADERS, Cases, Ranked
from ._reranker import ShortlistReranker
from ._retriever import Retriever

CANDIDATE_BYTES = 600


@dataclass(eq=False)
class Judge:
    """The reranker and the joint's coefficients, which suit any retriever of the same recipe."""

    reranker: ShortlistReranker
    cases: Cases

    @classmethod
    def fit(
        cls,
        folds: list[tuple[np.ndarray, Retriever]],
        X: sparse.csr_array,
        texts: list[str],
        Y: sparse.csr_array,
        groups: Groups,
        seed: int,
        n_jobs: int | None,
    ) -> tuple["Judge", HeldOut]:
        """Learn from each fold's rows, as shortlisted by a retriever that never saw them."""
        chunks = [
            (test[part], retriever)
            for test, retriever in folds
            for part in row_chunks(len(test), CANDIDATE_BYTES * retriever.size)
        ]
        found = (
            retriever.retrieve(X[rows], [texts[row] for row in rows] if texts else [])
            for rows, retriever in track(chunks, "Shortlists")
        )
        labels, evidence = map(np.concatenate, zip(*found, strict=True))
        tested = np.concatenate([rows for rows, _ in chunks])
        Y, groups = Y[tested], None if groups is None else groups[tested]
        truth = gather(Y, labels) > 0
        reranker, logits = ShortlistReranker.fit(evidence, truth, groups, seed, n_jobs)
        del evidence

        n_leaders = min(N_LEADERS, labels.shape[1] - 1)
        places = np.split(np.arange(len(tested)), np.cumsum([len(test) for test, _ in folds])[:-1])
        parts = [
            Ranked.of(labels[rows], logits[rows], retriever, n_leaders)
            for rows, (_, retriever) in zip(places, folds, strict=True)
        ]
        ranked = Ranked(*map(np.concatenate, zip(*parts, strict=True)))
        truth = gather(Y, ranked.labels) > 0
        n_outside = np.diff(Y.indptr) - truth.sum(axis=1) if labels.shape[1] < Y.shape[1] else None
        judge = cls(reranker, Cases.fit(ranked, truth, n_outside))
        return judge, [
            (test, judge.joint([part], retriever))
            for part, (test, retriever) in zip(parts, folds, strict=True)
        ]

    def rank(self, retriever: Retriever, X: sparse.csr_array, texts: list[str]) -> Ranked:
        """Shortlist and rerank a chunk of rows."""
        labels, evidence = retriever.retrieve(X, texts)
        return Ranked.of(labels, self.reranker.logits(evidence), retriever, self.cases.n_leaders)

    def joint(self, chunks: Iterable[Ranked], retriever: Retriever) -> Shortlisted:
        """Return the distribution of the chunks' rows."""
        found = [(chunk.labels, *self.cases.apply(chunk)) for chunk in chunks]
        labels, logits, n_outside, log_weights = map(np.concatenate, zip(*found, strict=True))
        shares = retriever.shares
        rates = n_outside / np.maximum(shares.sum() - shares[labels].sum(1, keepdims=True), 0.5)
        return Shortlisted(labels, logits, rates, log_weights, shares, retriever.by_share)
