"""The kernel-robustness study as one would write it with NumPy and joblib, on all cores.

Usage: python -m benchmarks.peers.study_script JOBS RESULTS. JOBS is a pickled list, with one entry for each
sample: (X, starting centres, true centres, the σ to try, where None is the linear kernel).
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.peers.kernel_numpy import best, kernel_kmeans, nearest_labels, preimages, symnmf


def fit_sample(X, starts, truth, sigmas):
    """(n_sigmas, 2, 2): for kernel k-means and SymNMF, the objective and the bias."""
    distances, partitions = cdist(X, X, "sqeuclidean"), nearest_labels(X, starts)
    results = np.empty((len(sigmas), 2, 2))
    for row, sigma in enumerate(sigmas):
        K = X @ X.T if sigma is None else np.exp(distances / (-2 * sigma**2))
        for column, method in enumerate((kernel_kmeans, symnmf)):
            objective, weights = best(method(K, labels, len(truth)) for labels in partitions)
            costs = cdist(preimages(X, weights, sigma), truth, "sqeuclidean")
            results[row, column] = objective, np.sqrt(costs[linear_sum_assignment(costs)].sum())
    return results


if __name__ == "__main__":
    jobs = pickle.loads(Path(sys.argv[1]).read_bytes())
    np.save(sys.argv[2], Parallel(n_jobs=-1)(delayed(fit_sample)(*job) for job in jobs))
