import numpy as np
import pytest
from scipy import sparse


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def container(request):
    return request.param
