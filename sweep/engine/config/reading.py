"""A config's outer form, from a TOML file, a shipped name or a dict."""

import itertools
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sweep.engine.config.values import MOST_VALUES
from sweep.errors import SweepError, suggestion
from sweep.shell import quoted

Source = str | os.PathLike[str] | Mapping[str, Any]
Tables = dict[str, dict[str, Any]]
Model = TypeVar("Model", bound=BaseModel)

_PACKAGE = Path(__file__).parents[2]
DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".npy", ".npz")
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Cluster(_Strict):
    """Workers to launch through a job queue. Other keys go to dask-jobqueue as they are."""

    model_config = ConfigDict(extra="allow")
    kind: Literal["slurm", "pbs", "sge", "lsf"]
    jobs: Annotated[int, Field(ge=1)] = 1
    cores: Annotated[int, Field(ge=1)]
    memory: str


class Precision(_Strict):
    """Repeats double from ``min`` until every mean has this standard error, or ``max`` is reached."""

    target_se: Annotated[float, Field(gt=0)]
    max: Annotated[int, Field(ge=2, le=MOST_VALUES)]
    min: Annotated[int, Field(ge=2)] = 10


class Document(_Strict):
    """The keys that every config may have. An experiment adds its own in a subclass."""

    seed: Annotated[int, Field(ge=0)] = 0
    time_limit: Annotated[float, Field(gt=0)] | None = None
    score: str | None = None
    grid: dict[str, Any]
    algorithm: Tables = {}
    cluster: Cluster | None = None

    def tables(self) -> Tables:
        """Each table that sets up a function, by "role.label"."""
        roles = [name for name, field in type(self).model_fields.items() if field.annotation == Tables]
        return {f"{role}.{label}": table for role in roles for label, table in getattr(self, role).items()}


@dataclass(frozen=True)
class Config:
    document: Document
    folder: Path  # what its paths are relative to
    name: str | None = None

    @property
    def precision(self) -> Precision | None:
        given = self.document.grid.get("repeat")
        return validated(Precision, given, "grid.repeat") if isinstance(given, Mapping) else None

    @property
    def repeat_counts(self) -> list[int]:
        """The number of repeats; with a target precision, every number that may be tried."""
        if target := self.precision:
            doubled = (target.min * 2**step for step in itertools.count())
            return [*itertools.takewhile(lambda count: count < target.max, doubled), target.max]
        count = self.document.grid.get("repeat", 1)
        if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= int(count) <= MOST_VALUES:
            raise SweepError(f"grid.repeat: must be a count from 1 to {MOST_VALUES:,}, not {count!r:.60}.")
        return [int(count)]


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def read_config(source: Source, model: type[Document] = Document) -> Config:
    if isinstance(source, Mapping):
        return Config(validated(model, dict(source)), Path.cwd())
    path = _find(source)
    if path.suffix.lower() in DATA_SUFFIXES:
        raise SweepError(
            f"{path} holds data, not a config. Write one for it: sweep init --data {quoted(path)}"
        )
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SweepError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SweepError(f"{path} is not valid TOML: {error}.{_quoted_line(path, str(error))}") from None
    return Config(validated(model, content), path.parent.resolve(), path.stem)


def validated(model: type[Model], content: object, *within: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    where = ".".join(map(str, (*within, *fault["loc"])))
    if fault["type"] == "extra_forbidden":
        hint = suggestion(fault["loc"][-1], model.model_fields)
        if not within and not isinstance(fault["input"], Mapping):
            hint += " Axes go under [grid]."
        raise SweepError(f"{where}: unknown key. {hint}")
    if fault["type"] == "missing":
        raise SweepError(f"{where}: missing from the config.")
    if fault["type"] == "dict_type":
        raise SweepError(f"{where}: must be a table, not {fault['input']!r:.60}. Axes go under [grid].")
    raise SweepError(f"{where}: {fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}.")


def _find(source: str | os.PathLike[str]) -> Path:
    name = os.fspath(source)
    for path in (Path(name).expanduser(), Path(f"{name}.toml"), shipped().get(name)):
        if path and path.is_file():
            return path
    raise SweepError(f"No config file or shipped config {name!r}. {suggestion(Path(name).stem, shipped())}")


def _quoted_line(path: Path, message: str) -> str:
    number = message.rpartition("at line ")[2].partition(",")[0]
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return f"\n    {lines[int(number) - 1].strip():.100}" if number.isdigit() else ""
