"""Other libraries' high-breakdown regressions, at their defaults."""

import contextlib
import io
import logging
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from robpy.regression import FastLTSRegression, MMRegression
from statsmodels.robust.resistant_linear_model import RLMDetSMM


def robustbase(samples):
    """(n_samples, 2, 2): for ltsReg and for lmrob, the CPU seconds and what the search minimises."""
    table = np.vstack([np.column_stack([np.full(len(y), i), X, y]) for i, (X, y) in enumerate(samples)])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "samples.csv"), table, delimiter=",")
        printed = subprocess.check_output(
            ["Rscript", Path(__file__).with_name("robustbase.R"), path], text=True
        )
    return np.array(printed.split(), float).reshape(-1, 2, 2)


def robpy_lts(X, y):
    with contextlib.redirect_stderr(io.StringIO()):
        FastLTSRegression().fit(X, y, verbosity=logging.ERROR)


def robpy_mm(X, y):
    with contextlib.redirect_stderr(io.StringIO()):
        MMRegression().fit(X, y)


def statsmodels_mm(X, y):
    RLMDetSMM(y, np.column_stack([np.ones(len(y)), X])).fit(h=(len(y) + X.shape[1] + 2) // 2)
