"""A fitted method with the columns and scaling of its study. It labels any table with those columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.threads import in_parallel
from algorithms.graph.neighbours import nearest_neighbours
from sweep.errors import SweepError
from sweep.experiment.data.columns import find_column, folded
from sweep.experiment.data.files import as_rows, finite_numbers, opened
from sweep.experiment.data.scaling import Scaling
from sweep.experiment.data.tabular.table import ReadOptions, Table
from sweep.rows.clustering import Clustering
from sweep.rows.writing import typed

ADDED = ("cluster", "outlier", "outlier_score")
BLOCK_ROWS = 10_000  # labelled at a time, which bounds the memory
LEAST_AGREEMENT = 0.95

Data: TypeAlias = pd.DataFrame | str | Path | Floats


@dataclass(frozen=True, eq=False)
class Model:
    """What `sweep.model` returns. It pickles.

    Attributes
    ----------
    algorithm : str
    setting : dict
        The value of each of the algorithm's axes.
    columns : tuple of str
        The features, in order.
    scaling : Scaling
        From the table's units to those of the fit, by ``apply``, and back by ``undo``.
    fit : algorithms.Fit
        The method's own result, on the scaled rows.
    """

    algorithm: str
    setting: dict[str, Any]
    columns: tuple[str, ...]
    scaling: Scaling = field(repr=False)
    fit: Fit = field(repr=False)
    clustering: Clustering = field(repr=False)
    options: ReadOptions = field(default=ReadOptions(), repr=False)  # how the study's own file was read
    missing_values: Sequence[float] = field(default=(), repr=False)

    def predict(self, data: Data) -> pd.Series:
        """Each row's cluster.

        Parameters
        ----------
        data : DataFrame, path or (n, n_features) array
            A table needs the model's columns, in any order and in their original units. Others are ignored.

        Returns
        -------
        Series of Int64
            With the frame's index. Clusters count from 0, the largest first. An outlier gets its closest
            cluster, and a row with a gap gets ``pd.NA``.
        """
        return self.apply(data).iloc[:, -len(ADDED)].rename("cluster")

    def apply(self, data: Data) -> pd.DataFrame:
        """The table with the columns ``cluster``, ``outlier`` and ``outlier_score`` added.

        Parameters
        ----------
        data : DataFrame, path or (n, n_features) array
            As for `predict`. The letters of a text file that is not in Unicode are guessed, unless the study
            set ``encoding``. To be sure of them, pass a DataFrame.

        Returns
        -------
        DataFrame
            ``outlier`` is true where the score is above 1. All three are empty in a row with a gap.
        """
        if not isinstance(data, pd.DataFrame | str | Path):
            data = self._as_frame(data)
        if isinstance(data, pd.DataFrame) and data.isna().all(axis=None):  # which is no table to the reader
            self._find_columns(map(str, data.columns))
            return joined(
                data, _new_columns(np.empty(0, np.int64), np.empty(0), []).reindex(range(len(data)))
            )
        table, added = self.label(data)
        if isinstance(data, pd.DataFrame):
            return joined(data, added)
        return joined(typed(table, self.columns), added).reset_index(drop=True)

    def label(
        self, source: pd.DataFrame | str | Path, sheet: str | None = None, encoding: str | None = None
    ) -> tuple[Table, pd.DataFrame]:
        """The table, and the three new columns for its rows that have no gap, by their row numbers."""
        own = replace(
            self.options, sheet=sheet or self.options.sheet, encoding=encoding or self.options.encoding
        )
        try:
            table, X = self._read(source, own)
        except SweepError:  # another file need not be laid out like the study's
            table, X = self._read(source, ReadOptions(sheet=sheet, encoding=encoding))
        is_complete = ~np.isnan(X).any(axis=1)
        X = self.scaling.apply(X[is_complete])
        clusters, scores = np.empty(len(X), np.int64), np.empty(len(X))
        follows_rule = self._rule_gives_own_labels()

        def label_block(start: int) -> None:
            block = slice(start, start + BLOCK_ROWS)
            # Rounded first, so that the flag agrees with the score as it is written.
            scores[block] = self.clustering.outlier_rule.scores(X[block]).round(4)
            clusters[block] = self._clusters(X[block], follows_rule & (scores[block] <= 1))

        in_parallel(label_block, range(0, len(X), BLOCK_ROWS), 1000 * len(X))
        added = _new_columns(clusters, scores, table.cells.index[is_complete])
        return table, added.reindex(table.original.index)

    def _as_frame(self, array: Floats) -> pd.DataFrame:
        if np.shape(array)[1:] != (len(self.columns),):
            raise SweepError(
                f"An array must have the shape (n, {len(self.columns)}), not {np.shape(array)}. "
                f"Its columns are {', '.join(self.columns)}."
            )
        return pd.DataFrame(array, columns=self.columns)

    def _read(self, source: pd.DataFrame | str | Path, options: ReadOptions) -> tuple[Table, Floats]:
        with opened(source, options) as table:
            names = self._find_columns(table.cells.columns)
            return table, as_rows([finite_numbers(table, name) for name in names], self.missing_values)

    def _find_columns(self, names: Iterable[str]) -> list[str]:
        names = list(names)
        try:
            return [find_column(name, names) for name in self.columns]
        except SweepError as error:
            raise SweepError(f"{error} The rows to label need every column that the study used.") from error

    def _rule_gives_own_labels(self) -> bool:
        """Not so if a fit of curved clusters has no rule but the nearest centre."""
        if self.fit.centers is None and self.fit.rule is None:
            return False
        known = self.clustering
        predicted = self.fit.predict(known.X)
        agrees = (predicted == known.labels) | (predicted < 0) | (known.scores > 1)
        return bool(agrees.mean() >= LEAST_AGREEMENT)

    def _clusters(self, X: Floats, by_rule: NDArray[np.bool]) -> Labels:
        """By the method's own rule where asked, or else as the nearest fitted row, which keeps its label."""
        known = self.clustering
        clusters = np.full(len(X), -1)
        asked = np.flatnonzero(by_rule)
        if len(asked):
            labels = self.fit.predict(X[asked])
            is_cluster = np.isin(labels, known.labels)
            clusters[asked[is_cluster]] = known.numbers[labels[is_cluster]]
        may_be_known = np.all(
            [np.isin(new, old) for new, old in zip(X.T[:3], known.X.T[:3], strict=True)], axis=0
        )
        if len(rows := np.flatnonzero((clusters < 0) | may_be_known)):
            nearest, distances = nearest_neighbours(known.X, X[rows], 1)
            is_due = (clusters[rows] < 0) | (distances[:, 0] == 0)
            clusters[rows[is_due]] = known.clusters[nearest[is_due, 0]]
        return clusters


def _new_columns(clusters: Labels, scores: Floats, rows: Iterable[int]) -> pd.DataFrame:
    columns = pd.array(clusters, "Int64"), pd.array(scores > 1, "boolean"), scores
    return pd.DataFrame(dict(zip(ADDED, columns, strict=True)), rows)


def joined(frame: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Side by side, row for row. Where the frame has such a name already, the new one gets a number."""
    taken = set(map(folded, frame.columns))
    suffixes = chain([""], (f"_{number}" for number in count(2)))
    suffix = next(suffix for suffix in suffixes if taken.isdisjoint(name + suffix for name in added))
    return frame.assign(**{name + suffix: column.array for name, column in added.items()})
