"""Each command, as a user types it."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from sweep import catalog
from tests.sweep.sweeps import SWEEP, command, files_of


def test_a_run_ends_with_results_and_paths_and_a_rerun_computes_nothing(cli, here):
    status, printed = cli("run", "quickstart")
    assert status == 0
    assert all(word in printed for word in ("160 fits", "kernel_kmeans", "sigma=0.5", "runs/quickstart.zarr"))
    figures = [word for word in printed.split() if word.endswith(".png")]
    assert figures
    assert all((here / path).read_bytes().startswith(b"\x89PNG") for path in figures)
    stored = files_of("runs")
    status, again = cli("run", "quickstart")
    assert (status, "Nothing to compute" in again) == (0, True)
    assert again.partition("\n\n")[2] in printed
    assert files_of("runs") == stored


def test_a_terminal_gets_a_bar(here):
    pytest.importorskip("termios")
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [*SWEEP, "run", "quickstart"], stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as run:
        shown = b""
        while b"160 of 160 fits" not in shown:
            shown += os.read(ours, 4096)
    assert (run.returncode, "━".encode() in shown) == (0, True)


def test_plan_counts_estimates_and_writes_nothing(cli, here):
    status, printed = cli("plan", "quickstart")
    rows = [line.split() for line in printed.splitlines()]
    assert status == 0
    assert ["kernel_kmeans", "120", "120", "0"] in [row[:4] for row in rows]
    assert {"time", "memory"} <= {row[0] for row in rows if row}
    assert not list(here.iterdir())
    cli("run", "quickstart")
    cli("init", "quickstart")
    (here / "quickstart.toml").write_text(
        (here / "quickstart.toml").read_text(encoding="utf-8").replace("0.5, 1]", "0.4]")
    )
    stored = files_of(here)
    rows = [line.split() for line in cli("plan", "quickstart.toml")[1].splitlines()]
    assert ["kernel_kmeans", "80", "80", "40"] in [row[:4] for row in rows]
    assert files_of(here) == stored


def test_init_writes_a_config_that_runs_and_never_overwrites(cli, here):
    assert cli("init")[0] == cli("run", "sweep.toml")[0] == 0
    (here / "sweep.toml").write_text("mine")
    status, printed = cli("init")
    assert (status, "exists" in printed, (here / "sweep.toml").read_text(encoding="utf-8")) == (
        2,
        True,
        "mine",
    )


def test_list_shows_every_built_in_with_its_parameters(cli):
    printed = cli("list")[1]
    assert all(f"  {name} " in printed for role in catalog.ROLES for name in catalog.names(role))
    assert 'sigma="auto"' in cli("list", "kernels")[1]


def test_plot_and_export_write_the_files_they_name(cli, here):
    cli("run", "quickstart")
    store = "runs/quickstart.zarr"
    assert cli("plot", store, "bias", "--sel", "sigma=0.25, 1", "-o", "new/a.pdf") == (0, "new/a.pdf\n")
    assert (here / "new/a.pdf").read_bytes().startswith(b"%PDF")
    assert len(pd.read_csv(cli("export", store)[1].strip())) == 160
    for arguments, word in ((["bais"], "'bias'"), (["bias", "--sel", "sigma"], "DIM=VALUE")):
        status, printed = cli("plot", store, *arguments)
        assert (status, word in printed) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "quickstrat"], "Did you mean 'quickstart'?"),
        (["run", "quickstart", "--recompute", "kmean"], "Did you mean 'kmeans'?"),
        (["status", "nowhere.zarr"], "no store at nowhere.zarr"),
        (["init", "--data", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_exits_2_with_its_cause(cli, arguments, words):
    status, printed = cli(*arguments)
    assert (status, words in printed) == (2, True), printed


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import sweep.cli.app", {"numpy", "pydantic"}),
        ("import algorithms; [getattr(algorithms, n) for n in dir(algorithms)]", {"sweep", "pandas"}),
        ("import sweep.engine.run.runner, sweep.experiment.trials", {"pandas", "pydantic"}),
    ],
)
def test_imports_stay_light(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not set(loaded.split()) & (unwanted | {"dask", "distributed", "xarray", "zarr", "matplotlib"})


def test_help_names_every_command():
    listed = {line.split()[0] for line in command("--help").stdout.splitlines() if line.strip()}
    assert {"run", "plan", "init", "status", "plot", "report", "export", "list"} <= listed


def test_the_closing_table_speaks_of_the_config_and_not_of_values_that_it_dropped(cli, here):
    cli("init", "quickstart")
    cli("run", "quickstart.toml")
    edited = (
        (here / "quickstart.toml")
        .read_text(encoding="utf-8")
        .replace("0.25, 0.5, 1]", "2, 4]")
        .replace("0.3]", "0.4]")
    )
    (here / "quickstart.toml").write_text(edited.replace('"kmeans", ', ""))
    table = cli("run", "quickstart.toml")[1].partition("\n\n")[2].partition("store")[0]
    assert ("sigma=2" in table, "ε=0.4" in table) == (True, True)
    assert not any(word in table for word in ("pending", "0.25", " kmeans"))
