"""The shipped study of TCLUST under cellwise outliers gives the figures that its authors report."""

import shutil

import numpy as np

from sweep.engine.config.reading import SHIPPED

# Means over 100 samples, at 0% and 5% of the cells: Zaccaria, García-Escudero, Greselin and Mayo-Íscar,
# "Cellwise outlier detection in heterogeneous populations", Technometrics (2025), Scenario 1.
PUBLISHED = {
    "wrong_cluster": [0, 0.0695],
    "center_mse_1": [0.0451, 0.0270],
    "center_mse_2": [0.0126, 0.0086],
    "covariance_error_1": [1.342, 0.415],
    "covariance_error_2": [0.421, 0.162],
}


def test_the_published_rows_are_matched_within_monte_carlo_error(here, run_here):
    config = (SHIPPED / "published_study.toml").read_text(encoding="utf-8")
    (here / "study.toml").write_text(
        config.replace("= 400", "= 100").replace(", 0.1]", "]"), encoding="utf-8"
    )
    shutil.copy(SHIPPED / "published_study.py", here)
    cube = run_here("study.toml")["tclust"].to_dataset().squeeze()
    assert cube.sizes["repeat"] == 100
    for name, published in PUBLISHED.items():
        values = cube[name].transpose("epsilon", "repeat").values
        error = np.sqrt(2) * values.std(axis=1, ddof=1) / 10  # of the gap between two means of 100
        assert (np.abs(values.mean(axis=1) - published) <= 3 * error).all(), name
