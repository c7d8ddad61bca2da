"""``sweep init``."""

from pathlib import Path

from sweep.engine.config.reading import shipped
from sweep.errors import SweepError
from sweep.shell import quoted

STARTER = """\
# A sweep. `sweep list` shows every function with its parameters, and `sweep plan` what this file asks for.
seed = 0

# Each function is swept over the axes here that it has a parameter for: kmeans has no sigma, and ignores it.
[grid]
dataset       = ["iris", "gaussians"]
algorithm     = ["kmeans", "trimmed_kmeans", "kernel_kmeans"]
contamination = "uniform"
epsilon       = [0, 0.1, 0.2, 0.3]    # the share of the sample that is outliers
kernel        = "gaussian"
sigma         = { log2 = [-3, 1] }    # also { linspace = [a, b, n] } and { geomspace = [a, b, n] }
scale         = "minmax"              # or "standard", "robust" or "none"
repeat        = 10                    # or { target_se = 0.005, max = 160 }

# A table sets up one function. A list here is an axis of that function alone, and a single value is fixed.
[algorithm.trimmed_kmeans]
trim = [0.1, 0.3]

# Your own method, f(X, n_clusters, *, shrink, rng), returning centres. Add "mine" to the algorithms above.
# [algorithm.mine]
# use    = "methods.py:my_method"     # or a scikit-learn class, such as "sklearn.mixture:GaussianMixture"
# shrink = [0.1, 0.5]

# Your own data. Add "survey" to the datasets above, or start from `sweep init --data survey.csv`.
# [dataset.survey]
# path  = "survey.csv"
# label = "group"
"""


def write_config(
    name: str | None, data: Path | None, label: str | None, clusters: int | None, noise: list[str]
) -> None:
    notes = []
    if data is None:
        if label or clusters or noise:
            raise SweepError(
                "--label, --clusters and --noise describe a data file. Give it with --data FILE."
            )
        path = _new_path(name or "sweep")
        shipped_file = shipped().get(str(path).removesuffix(".toml"))
        content = shipped_file.read_text(encoding="utf-8") if shipped_file else STARTER
    else:
        from sweep.experiment.data.tabular.formats import table_name  # pandas is slow to import
        from sweep.starter.config import config_for_data, notes_in

        path = _new_path(name or table_name(data))
        content = config_for_data(data, path.absolute().parent, label=label, n_clusters=clusters, noise=noise)
        notes = notes_in(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    print(*notes, f"Wrote {path}. Next: sweep run {quoted(path)}", sep="\n")


def _new_path(name: str) -> Path:
    path = Path(f"{name.removesuffix('.toml')}.toml")
    if path.exists():
        raise SweepError(f"{path} exists, and is left as it is. Give another name: sweep init NAME.")
    return path
