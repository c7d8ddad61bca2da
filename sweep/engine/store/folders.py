"""Where a store's files live: a local folder, or an object store reached through fsspec."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.engine.config.values import without_credentials
from sweep.errors import SweepError

Location = str | os.PathLike[str]

PRIVATE = ".sweep"  # the lock; no part of the Zarr hierarchy


@dataclass(frozen=True)
class LocalFolder:
    path: Path
    shown: str

    def __str__(self) -> str:
        return self.shown

    @property
    def location(self) -> str:
        return str(self.path)

    def read(self, key: str) -> bytes | None:
        try:
            return (self.path / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        """Replace a file at once. If ``durable``, the change outlasts a power cut when this returns."""
        target = self.path / key
        partial = target.with_name(f"{target.name}.partial")
        try:
            self._make(target.parent)
            with partial.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
            raise
        if durable:
            _sync(target.parent)

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.path / key).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                os.removedirs((self.path / key).parent)  # stops at the first folder that is not empty

    def entries(self) -> list[str]:
        """The names at the top."""
        if self.path.is_dir():
            return [entry.name for entry in self.path.iterdir()]
        return [self.path.name] * self.path.exists()

    def keys(self, within: str) -> list[str]:
        walk = os.walk(self.path / within)
        return [
            f"{Path(folder).relative_to(self.path)}/{name}" for folder, _, names in walk for name in names
        ]

    def stamp(self, key: str) -> object:
        """Something that changes whenever the file does."""
        found = (self.path / key).stat()
        return found.st_ino, found.st_mtime_ns, found.st_size

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            folder.mkdir(exist_ok=True)
            _sync(folder.parent)


@dataclass(frozen=True)
class RemoteFolder:
    """The same on an object store, where every write is atomic and durable."""

    location: str
    files: Any  # an fsspec file system
    root: str

    def __str__(self) -> str:
        return without_credentials(self.location)

    def read(self, key: str) -> bytes | None:
        try:
            return bytes(self._call("cat_file", f"{self.root}/{key}"))
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        self._call("pipe_file", f"{self.root}/{key}", content)

    def create(self, key: str, content: bytes) -> None:
        """Write a file, or raise FileExistsError."""
        self._call("pipe_file", f"{self.root}/{key}", content, mode="create")

    def remove(self, keys: Iterable[str]) -> None:
        if paths := [f"{self.root}/{key}" for key in keys]:
            self._call("rm", paths)

    def entries(self) -> list[str]:
        try:
            return [path.rpartition("/")[2] for path in self._call("ls", self.root, detail=False)]
        except FileNotFoundError:
            return []

    def keys(self, within: str) -> list[str]:
        return [path.removeprefix(f"{self.root}/") for path in self._call("find", f"{self.root}/{within}")]

    def stamp(self, key: str) -> object:
        return self._call("ukey", f"{self.root}/{key}")

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Each client library has errors of its own for a server that is gone."""
        try:
            return getattr(self.files, method)(*arguments, **options)
        except OSError:
            raise
        except Exception as error:
            raise OSError(without_credentials(str(error))) from error


Folder = LocalFolder | RemoteFolder


def open_folder(location: Location) -> Folder:
    name = os.fspath(location).removeprefix("file://")
    if "://" not in name:
        return LocalFolder(Path(name).expanduser().absolute(), name)
    import fsspec

    try:
        files, root = fsspec.url_to_fs(name, use_listings_cache=False, skip_instance_cache=True)
        files.exists(root)
    except Exception as error:
        raise SweepError(f"Cannot reach {without_credentials(name)}: {error}") from error
    return RemoteFolder(name, files, root.rstrip("/"))


def _sync(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
