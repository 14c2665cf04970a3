import numpy as np
import pytest


@pytest.fixture
def volume(rng):
    return rng.integers(0, 4000, (6, 9, 12)).astype(np.uint16)
