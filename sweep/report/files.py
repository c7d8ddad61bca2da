"""Write a file so that a failure halfway leaves what was there before."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sweep.errors import SweepError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path, and move the draft to ``path`` if the block ends well."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".sweep-", dir=path.parent) as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise SweepError(f"Cannot write {path}: {error.strerror or error}.") from error
