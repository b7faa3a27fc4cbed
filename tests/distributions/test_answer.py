import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from jointlabel.distributions import Answer, Independent


def test_chunks_and_empty_batches_give_the_same_fields(monkeypatch):
    joint = Independent(np.random.default_rng(0).normal(size=(7, 4)))
    asked = {"marginals": True, "top_labels": 9, "runners_up": 2}
    whole = joint.answer(**asked)
    monkeypatch.setattr("jointlabel.runtime._memory.CHUNK_BYTES", 800)
    joined = Answer.concatenate([joint[:0].answer(**asked), whole[:2], joint[2:].answer(**asked)])
    assert_array_equal(joined.sets.toarray(), whole.sets.toarray())
    assert_array_equal(joined.runners_up[1].toarray(), whole.runners_up[1].toarray())
    assert_array_equal(joined.top_labels, np.argsort(-joint.logits))
    assert_allclose(joined.marginals, whole.marginals)
    assert joined.log_prob is None


def test_sets_chosen_elsewhere_get_their_own_probability():
    answer = Independent(np.log([[3.0, 1 / 4]])).answer(sets=[[0, 1]], runners_up=1)
    assert_allclose(answer.confidence, [0.25 * 0.2])
    assert answer.runners_up[0].toarray().tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="unknown"):
        Independent(np.zeros((1, 2))).answer(sets=[[np.nan, 1]])


def test_top_labels_of_sparse_marginals_are_distinct_and_best_first():
    marginals = sparse.csr_array([[0, 0.2, 0, 0.7], [0.4, 0, 0, 0], [0, 0, 0, 0]])
    answer = Answer.from_arrays(marginals > 0.5, marginals, top_labels=2)
    assert answer.top_labels.tolist() == [[3, 1], [0, 1], [0, 1]]
    assert answer.top_probabilities.tolist() == [[0.7, 0.2], [0.4, 0], [0, 0]]
