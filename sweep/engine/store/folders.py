"""Where a store's files live: a local folder, or any file system that fsspec knows."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from sweep.engine.config.credentials import without_credentials
from sweep.errors import SweepError

Location = str | os.PathLike[str]
Result = TypeVar("Result")

PRIVATE = ".sweep"  # the lock; no part of the Zarr hierarchy
PARTIAL = ".partial"  # ends the name of a file while it is written


@dataclass(frozen=True)
class LocalFolder:
    path: Path
    shown: str

    def __str__(self) -> str:
        return self.shown

    @property
    def location(self) -> str:
        return str(self.path)

    @property
    def ignores_case(self) -> bool:
        """As is usual on Windows and macOS. Known once the store has been locked."""
        return (self.path / PRIVATE.upper()).exists()

    def read(self, key: str) -> bytes | None:
        try:
            return _patiently((self.path / key).read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        """Replace a file at once. If ``durable``, the change outlasts a power cut when this returns."""
        target = self.path / key
        partial = target.with_name(target.name + PARTIAL)
        try:
            self._make(target.parent)
            with partial.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _patiently(partial.replace, target)
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
            raise
        if durable:
            _sync(target.parent)

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            _patiently((self.path / key).unlink, missing_ok=True)
            with contextlib.suppress(OSError):
                os.removedirs((self.path / key).parent)  # stops at the first folder that is not empty

    def entries(self) -> list[str]:
        """The names at the top. A file in the folder's place counts as one."""
        if self.path.is_dir():
            return [entry.name for entry in self.path.iterdir()]
        return [self.path.name] if self.path.exists() else []

    def keys(self, within: str) -> list[str]:
        found = []
        for folder, _, names in os.walk(self.path / within):
            prefix = Path(folder).relative_to(self.path).as_posix()
            found += [f"{prefix}/{name}" for name in names]
        return found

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
    ignores_case = False

    def __str__(self) -> str:
        return without_credentials(self.location)

    def read(self, key: str) -> bytes | None:
        try:
            return bytes(self._call("cat_file", key))
        except FileNotFoundError:
            return None

    def write(self, key: str, content: bytes, *, durable: bool = True, mode: str = "overwrite") -> None:
        """With ``mode="create"``, raises FileExistsError if the file is there."""
        try:
            self._call("pipe_file", key, content, mode=mode)
        except FileNotFoundError:  # a file system with real folders
            self._call("makedirs", key.rpartition("/")[0], exist_ok=True)
            self._call("pipe_file", key, content, mode=mode)

    def remove(self, keys: Iterable[str]) -> None:
        """One by one: fsspec's ``rm`` reads a name as a pattern, and on S3 it hides refusals."""

        def remove_one(key: str) -> None:
            with contextlib.suppress(FileNotFoundError):
                self._call("rm_file", key)

        with ThreadPoolExecutor(16) as threads:
            list(threads.map(remove_one, keys))

    def entries(self) -> list[str]:
        try:
            paths = [path.rstrip("/") for path in self._call("ls", "", detail=False)]
        except FileNotFoundError:
            return []
        return [path.rpartition("/")[2] for path in paths if path != self.root]  # a folder's marker is none

    def keys(self, within: str) -> list[str]:
        return [path.removeprefix(f"{self.root}/") for path in self._call("find", within)]

    def stamp(self, key: str) -> object:
        return self._call("ukey", key)

    def _call(self, method: str, key: str, *arguments: Any, **options: Any) -> Any:
        """Each client library has errors of its own for a server that is gone."""
        try:
            return getattr(self.files, method)(f"{self.root}/{key}".rstrip("/"), *arguments, **options)
        except OSError:
            raise
        except Exception as error:
            raise OSError(without_credentials(str(error))) from error


Folder = LocalFolder | RemoteFolder


def open_folder(location: Location) -> Folder:
    name = os.fspath(location)
    scheme, is_url, rest = name.partition("://")
    if is_url and scheme in ("file", "local"):
        from urllib.request import url2pathname  # slow to import

        name = url2pathname(rest.removeprefix("localhost"))
    elif is_url:
        return _remote_folder(name)
    return LocalFolder(Path(name).expanduser().absolute(), name)


def _remote_folder(url: str) -> RemoteFolder:
    import fsspec

    try:
        files, root = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
        files.exists(root)
    except Exception as error:
        raise SweepError(f"Cannot reach {without_credentials(url)}: {error}") from error
    return RemoteFolder(url, files, root.rstrip("/"))


def _patiently(act: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Windows refuses while another process reads or replaces the file, which is for a moment only."""
    for _ in range(100 if sys.platform == "win32" else 0):
        with contextlib.suppress(PermissionError):
            return act(*arguments, **options)
        time.sleep(0.05)
    return act(*arguments, **options)


def _sync(folder: Path) -> None:
    if sys.platform != "win32":  # which cannot open a folder, and journals its names anyway
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
