"""A process that compiles gets the same bits as one that loads the compiled code."""

import os
import subprocess
import sys

# Capped sums often tie, so the choice of starts shows a difference in the last bit.
PROGRAM = """
import numpy as np
from algorithms.core.seeding import starts

X = np.random.default_rng(0).normal(size=(1000, 8))
print([starts(X, 8, "robust", 10, seed).tobytes().hex() for seed in range(5)])
"""


def test_the_first_run_draws_the_same_starts_as_later_ones(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
    assert any(tmp_path.rglob("_greedy-*"))
    is_same = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment) == first
    assert is_same
