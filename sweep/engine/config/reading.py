"""A config's outer form, from a TOML file, a shipped name or a dict."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sweep.engine.config.values import MOST_VALUES
from sweep.errors import SweepError, suggestion

Source = str | os.PathLike[str] | Mapping[str, Any]
Tables = dict[str, dict[str, Any]]
Model = TypeVar("Model", bound=BaseModel)

_PACKAGE = Path(__file__).parents[2]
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
    """Repeats double from ``min`` until every mean bias has this standard error, or ``max`` is reached."""

    target_se: Annotated[float, Field(gt=0)]
    max: Annotated[int, Field(ge=2, le=MOST_VALUES)]
    min: Annotated[int, Field(ge=2)] = 10


class Document(_Strict):
    seed: Annotated[int, Field(ge=0)] = 0
    time_limit: Annotated[float, Field(gt=0)] | None = None
    grid: dict[str, Any]
    dataset: Tables = {}
    contamination: Tables = {}
    algorithm: Tables = {}
    kernel: Tables = {}
    fuzzifier: Tables = {}
    loss: Tables = {}
    metric: Tables = {}
    cluster: Cluster | None = None


@dataclass(frozen=True)
class Config:
    document: Document
    folder: Path  # what its paths are relative to
    name: str | None = None


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def read_config(source: Source) -> Config:
    if isinstance(source, Mapping):
        return Config(validated(Document, dict(source)), Path.cwd())
    path = _find(source)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SweepError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SweepError(f"{path} is not valid TOML: {error}.{_quoted_line(path, str(error))}") from None
    return Config(validated(Document, content), path.parent.resolve(), path.stem)


def validated(model: type[Model], content: object, *within: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    where = ".".join(map(str, (*within, *fault["loc"])))
    if fault["type"] == "extra_forbidden":
        misplaced = not within and not isinstance(fault["input"], Mapping)
        hint = suggestion(fault["loc"][-1], model.model_fields) + " Axes go under [grid]." * misplaced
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
