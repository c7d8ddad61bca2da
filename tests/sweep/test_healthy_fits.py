"""What works when it is called directly works in a sweep, and no healthy cell is stored as failed."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from tests.sweep.sweeps import SWEEP

pytestmark = pytest.mark.slow


def write_config(folder, source, grid="", use="m.py:f"):
    (folder / "m.py").write_text(source)
    (folder / "a.toml").write_text(f'[grid]\nalgorithm = "f"\n{grid}\n[algorithm.f]\nuse = "{use}"')


def run(function, n_workers=1, **axes):
    cubes = sweep.run({"grid": {"algorithm": function} | axes}, workers=n_workers, progress=False)
    return cubes[function.__name__].to_dataset().squeeze("repeat")


def test_a_function_may_print_when_nobody_reads_any_more(here):
    source = "import os, sys\ndef f(x):\n    print('=' * 999); os.write(2, b'-' * 999)\n    return x"
    write_config(here, source, "x = { linspace = [1, 300, 300] }")
    with subprocess.Popen(
        [*SWEEP, "run", "a.toml"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as driver:
        while b"===" not in (printed := driver.stdout.read1()):
            assert printed
        driver.stdout.close()
    assert (sweep.load("runs/a.zarr")["f"].status == 1).all()


def test_a_leak_is_not_blamed_on_the_cell_that_crosses_the_limit(here, monkeypatch):
    def leaky(*, x, kept=[]):  # noqa: B006
        kept.append(np.ones(20 * 2**17))
        time.sleep(0.03)
        return len(kept)

    monkeypatch.setattr("sweep.engine.run.machine.memory_bytes", lambda: 300e6)
    cube = run(leaky, x=range(40))
    assert (cube.status == 1).all()
    assert cube["value"].max() < 30  # so the process was replaced


def test_a_workers_runners_share_its_memory_and_a_large_cell_gets_it_alone(here, monkeypatch):
    def large(*, x):
        ballast = np.ones(350 * 2**17)
        began = time.time()
        time.sleep(1)
        return {"began": began, "ended": time.time() * ballast[0]}

    monkeypatch.setattr("sweep.engine.run.machine.memory_bytes", lambda: 600e6)
    cube = run(large, 2, x=[1, 2])
    assert (cube.status == 1).all()
    assert cube.began.max() > cube.ended.min() - 0.5


DYING = """
import multiprocessing, os, time
def f(*, how):
    if how == "with a child":
        multiprocessing.Process(target=time.sleep, args=(600,)).start()
        os._exit(9)
    if how == "while sending" and not os.path.exists("struck"):
        import pickle
        def half(reply, channel, protocol):
            channel.write(pickle.dumps(reply)[:50]); channel.flush()
            open("struck", "w").close()
            os._exit(9)
        pickle.dump = half
    return 1
"""


def test_a_process_that_dies_with_children_or_in_mid_reply_stops_nothing(here):
    write_config(here, DYING, 'how = ["fine", "while sending", "with a child"]')
    cube = sweep.run("a.toml", workers=1, progress=False)["f"]
    assert (cube.status.values.tolist(), (here / "struck").exists()) == ([[1, 1, 2]], True)
    assert "exited with status 9" in cube.attrs["errors"]


def test_a_few_slow_cells_after_many_cheap_ones_spread_over_the_workers(here):
    def mostly_cheap(*, x):
        began = time.time()
        time.sleep(4 if x >= 5000 else 0)
        return began

    began = run(mostly_cheap, 4, x=range(5004))["value"][-4:]
    assert began.max() < began.min() + 4  # all were under way before the first ended


ORDINARY = """
import functools, multiprocessing
import parts.first

def square(x):
    return x * x

@functools.singledispatch
def size(x):
    return 1

@size.register
def _(x: list):
    return sum(map(size, x))

def f(*, way):
    if way in ("fork", "spawn"):
        with multiprocessing.get_context(way).Pool(1) as pool:
            return sum(pool.map(square, [1, 2])) + 2
    if way == "sibling":
        import sibling
        return sibling.SEVEN
    if way == "package":
        from parts import second
        return parts.first.THREE + second.four()
    if way == "edited":
        with open("late.py", "w") as late:
            late.write("SEVEN = 8")
        from late import SEVEN
        return SEVEN
    return size([0, [0] * 6])
"""


def test_ordinary_python_works_and_an_edit_does_not_reach_a_run_that_has_begun(here):
    (here / "parts").mkdir()  # with no __init__.py
    files = {"sibling": "SEVEN = 7", "late": "SEVEN = 7", "parts/first": "THREE = 3"}
    files["parts/second"] = "from .first import THREE\ndef four(): return THREE + 1"
    for name, source in files.items():
        Path(f"{name}.py").write_text(source)
    ways = [
        "spawn",
        "sibling",
        "package",
        "edited",
        "singledispatch",
        *(["fork"] if hasattr(os, "fork") else []),
    ]
    write_config(here, ORDINARY, f"way = {json.dumps(ways)}")
    cube = sweep.run("a.toml", workers=1, progress=False)["f"]
    assert (cube["value"] == 7).all(), cube.attrs["errors"]


def test_a_plan_does_not_take_a_first_import_for_the_cost_of_every_call(cli, here):
    (here / "heavy.py").write_text("import time\ntime.sleep(1.5)")
    write_config(here, "def f():\n    import heavy\n    return 1", "repeat = 2000")
    time_line = next(line for line in cli("plan", "a.toml")[1].splitlines() if line.startswith("time"))
    assert time_line.split()[2] == "s"
    assert float(time_line.split()[1]) < 20


@pytest.mark.parametrize(
    ("moment", "advice"), [("starting", "with --recompute"), ("computing", "without --recompute")]
)
def test_the_advice_after_an_interrupted_recompute_never_keeps_stale_results(
    cli, here, monkeypatch, moment, advice
):
    def interrupted(*_):
        raise KeyboardInterrupt

    write_config(here, "def f(): return 1")
    cli("run", "a.toml")
    step = "open_workers" if moment == "starting" else "FailureCount.note"
    monkeypatch.setattr(f"sweep.engine.driver.{step}", interrupted)
    status, printed = cli("run", "a.toml", "--recompute", "f")
    assert (status, advice in printed) == (130, True)


METRICS = """
import os, time
def f(X, n_clusters):
    import heavy
    return X[::50]
def fragile(sample, fit):
    if sample.n_outliers == 17:
        os._exit(3)
    time.sleep(600 if sample.n_outliers else 0)
    return 1
"""


def test_neither_a_slow_import_nor_a_metric_that_crashes_or_hangs_fails_a_fit(here):
    (here / "heavy.py").write_text("import time\ntime.sleep(1.2)")
    write_config(
        here, METRICS, 'dataset = "iris"\nepsilon = [0, 0.1, 0.2]\n[metric.fragile]\nuse = "m.py:fragile"'
    )
    (here / "a.toml").write_text("time_limit = 1\n" + (here / "a.toml").read_text())
    cube = sweep.run("a.toml", workers=1, progress=False)["f"].to_dataset().squeeze()
    np.testing.assert_array_equal([cube.status, cube.fragile], [[1, 1, 1], [1, np.nan, np.nan]])
    assert ("exited with status 3" in cube.attrs["errors"], "time limit" in cube.attrs["errors"]) == (
        True,
        True,
    )


def test_a_function_that_alters_a_fixed_argument_alters_no_other_cell(run_here):
    def counting(*, x, frame):
        frame["a"] += 1
        return frame["a"].sum()

    tables = {"algorithm": {"counting": {"frame": pd.DataFrame({"a": [0]})}}}
    assert (run_here({"grid": {"algorithm": counting, "x": [1, 2]}} | tables)["counting"]["value"] == 1).all()
