"""The keys and tables that the experiment adds to a config."""

from typing import Annotated

from pydantic import Field

from sweep.engine.config.reading import Document, Tables


class ExperimentDocument(Document):
    tolerance: Annotated[float, Field(gt=0)] | None = None  # of epsilon = "search"
    dataset: Tables = {}  # noqa: RUF012 (pydantic copies defaults)
    contamination: Tables = {}  # noqa: RUF012
    kernel: Tables = {}  # noqa: RUF012
    fuzzifier: Tables = {}  # noqa: RUF012
    loss: Tables = {}  # noqa: RUF012
    metric: Tables = {}  # noqa: RUF012
