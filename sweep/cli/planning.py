"""``sweep plan``."""

from contextlib import closing

import numpy as np

from sweep.cli.printing import print_table
from sweep.driver import read_config, resolve, store_of
from sweep.engine.config.reading import Cluster
from sweep.engine.config.values import text
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.study import Study
from sweep.engine.run.estimating import Estimate, estimate
from sweep.engine.run.supervising import Supervisor
from sweep.engine.run.workers import count_local_workers, refuse_unless_room
from sweep.engine.store.updating import Requests, compare
from sweep.progress import counted, duration


def show_plan(name: str, store: str | None, workers: int | None) -> None:
    config = read_config(name)
    preload = "sweep.experiment.trials" if "dataset" in config.document.grid else "sweep"
    with closing(Supervisor(preload)) as runner:  # starts up while the config is resolved
        whole, counts = resolve(config), config.repeat_counts
        folder, study = store_of(config, whole, store), whole.with_repeats(counts[0])
        n_workers = _count_workers(study, workers, config.document.cluster)
        targets = {
            target.wanted.algorithm: target for target in compare(folder, study.layouts, Requests()).targets
        }
        _show_axes(study.layouts)
        missing = {label: target.missing(retry_failed=False) for label, target in targets.items()}
        estimates = estimate(runner, study, missing)
    rows = []
    for label, target in targets.items():
        layout, distinct = target.wanted, target.placement
        n_fits = study.count_calls(distinct.samples.distinct, len(distinct.settings.distinct))
        n_missing = study.count_calls(np.arange(layout.n_samples), missing[label].sum(axis=1))
        time = _time([estimates[label]], 1) if label in estimates else ""
        rows.append([label, layout.n_samples * layout.n_settings, n_fits, n_fits - n_missing, time])
    print_table(["cube", "cells", f"distinct {study.noun}s", "stored", "time on one core"], rows)
    print(f"\nstore    {folder}")
    if not estimates:
        print("Nothing to compute.")
        return
    peak = max(runner.peak_bytes, study.largest_fit.peak_bytes)
    total = _time(list(estimates.values()), n_workers)
    print(f"time     {total} on {counted(n_workers, 'worker')}, from a few timed {study.noun}s")
    print(f"memory   {peak / 1e9:.2g} GB for each worker")
    if len(counts) > 1:
        print(f"repeats  This is for {counts[0]}. They double until the target is met, up to {counts[-1]}.")
    for label, each in estimates.items():
        if each.error:
            print(f"warning  A trial {study.noun} of {label} failed: {each.error}")


def _count_workers(study: Study, workers: int | None, cluster: Cluster | None) -> int:
    if workers or not cluster:
        return count_local_workers(workers, study.largest_fit)
    from sweep.engine.run.queues import worker_memory  # Dask is slow to import

    refuse_unless_room(study.largest_fit, worker_memory(cluster))
    return cluster.jobs * cluster.cores


def _time(estimates: list[Estimate], n_workers: int) -> str:
    is_lower_bound = any(each.is_lower_bound for each in estimates)
    time = duration(sum(each.seconds for each in estimates) / n_workers)
    return f"> {time}" if is_lower_bound else time


def _show_axes(layouts: tuple[Layout, ...]) -> None:
    groups = [("samples", layouts[0], layouts[0].sample_axes)]
    groups += [(layout.algorithm, layout, layout.setting_axes) for layout in layouts]
    rows = []
    for title, layout, dims in groups:
        for dim in dims:
            values = layout.axes[dim]
            shown = values if len(values) <= 7 else (*values[:3], "...", *values[-2:])
            rows.append(
                [title if dim == dims[0] else "", dim, len(values), ", ".join(map(text, shown)) + " "]
            )
        if not dims:
            rows.append([title, "", "", "no axis of its own"])
    print_table(["", "axis", "n", "values"], rows)
    print()
