"""``sweep plan``."""

from contextlib import closing

from sweep.cli.printing import print_table
from sweep.driver import store_of
from sweep.engine.config.reading import Cluster, read_config
from sweep.engine.config.values import text
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.resolving import repeat_counts, resolve
from sweep.engine.grid.study import Study
from sweep.engine.run.estimating import Estimate, estimate
from sweep.engine.run.supervising import Fitter
from sweep.engine.run.workers import local_workers
from sweep.engine.store.updating import compare
from sweep.progress import counted, duration


def show_plan(name: str, store: str | None, workers: int | None) -> None:
    config = read_config(name)
    with closing(Fitter()) as fitter:  # starts up while the config is resolved
        whole, counts = resolve(config), repeat_counts(config)
        folder, study = store_of(config, whole, store), whole.with_repeats(counts[0])
        n_workers = _count_workers(study, workers, config.document.cluster)
        targets = {target.wanted.algorithm: target for target in compare(folder, study.layouts).targets}
        _show_axes(study.layouts)
        missing = {label: target.missing(retry_failed=False) for label, target in targets.items()}
        estimates = estimate(fitter, study, missing)
    rows = []
    for label, target in targets.items():
        layout, n_fits = target.wanted, target.placement.n_fits
        time = _time([estimates[label]], 1) if label in estimates else ""
        rows.append(
            [label, layout.n_samples * layout.n_settings, n_fits, n_fits - int(missing[label].sum()), time]
        )
    print_table(["cube", "cells", "distinct fits", "stored", "time on one core"], rows)
    print(f"\nstore    {folder}")
    if not estimates:
        print("Nothing to compute.")
        return
    peak = max(fitter.peak_bytes, study.largest_fit.peak_bytes)
    total = _time(list(estimates.values()), n_workers)
    print(f"time     {total} on {counted(n_workers, 'worker')}, from a few timed fits")
    print(f"memory   {peak / 1e9:.2g} GB for each worker")
    if len(counts) > 1:
        print(f"repeats  This is for {counts[0]}. They double until the target is met, up to {counts[-1]}.")
    for label, each in estimates.items():
        if each.error:
            print(f"warning  A trial fit of {label} failed: {each.error}")


def _count_workers(study: Study, workers: int | None, cluster: Cluster | None) -> int:
    if workers or not cluster:
        return local_workers(workers, study.largest_fit)
    from sweep.engine.run.clusters import queue_memory
    from sweep.engine.run.workers import refuse_unless_room

    refuse_unless_room(study.largest_fit, queue_memory(cluster))
    return cluster.jobs * cluster.cores


def _time(estimates: list[Estimate], n_workers: int) -> str:
    is_lower_bound = any(each.is_lower_bound for each in estimates)
    return "> " * is_lower_bound + duration(sum(each.seconds for each in estimates) / n_workers)


def _show_axes(layouts: tuple[Layout, ...]) -> None:
    groups = [("samples", layouts[0], layouts[0].sample_axes)]
    groups += [(layout.algorithm, layout, layout.setting_axes) for layout in layouts]
    rows = []
    for title, layout, dims in groups:
        for dim in dims:
            values = layout.axes[dim]
            shown = values if len(values) <= 7 else (*values[:3], "...", *values[-2:])
            rows.append([title * (dim == dims[0]), dim, len(values), ", ".join(map(text, shown)) + " "])
        rows += [[title, "", "", "no axis of its own"]] * (not dims)
    print_table(["", "axis", "n", "values"], rows)
    print()
