"""Opening a store with xarray."""

from typing import Any

import xarray as xr
from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from sweep.engine.grid.variables import PREVIEW
from sweep.engine.store.chunks import DamagedChunk, is_intact
from sweep.engine.store.cubes import ROOT, read_contents
from sweep.engine.store.folders import Folder, LocalFolder, Location, open_folder
from sweep.engine.store.metadata import cube_attributes
from sweep.errors import SweepError


def load(store: Location) -> xr.DataTree:
    """The cubes of a store, by algorithm. Values are read when used, also while a run fills the store."""
    folder = open_folder(store)
    guard = _Guard(folder)
    if isinstance(folder, LocalFolder):
        files: Store = LocalStore(folder.path, read_only=True)
    else:
        files = FsspecStore.from_url(folder.location, read_only=True)
    guarded: Any = _GuardedStore(files, guard)
    tree = xr.open_datatree(
        guarded, engine="zarr", consolidated=True, zarr_format=3, chunks=None, cache=False
    )
    # A user may have saved more into the store, and xarray drops a group's attributes when it does so.
    for name in list(tree.children):
        if name in guard.contents.cubes:
            tree[name].attrs = cube_attributes(guard.contents.cubes[name], guard.contents)
        else:
            del tree[name]
    return tree


class _Guard:
    """Knows the cubes as they were when the store was opened."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.contents = read_contents(folder)
        self._opened = self._current = self.contents.cubes
        self._stamp: object = None

    def is_foreign(self, key: str) -> bool:
        return any(key.startswith(f"{path}/") for path in self.contents.foreign)

    def check_generation(self, name: str) -> None:
        """A cube that has been laid out anew gives its chunks another meaning."""
        if (stamp := self.folder.stamp(ROOT)) != self._stamp:
            self._current, self._stamp = read_contents(self.folder).cubes, stamp
        if name not in self._current or self._current[name].generation != self._opened[name].generation:
            raise SweepError(
                f"The cube {name} has grown or been recomputed since {self.folder} was opened. Load it again."
            )

    def must_exist(self, key: str) -> bool:
        """Coordinates do, and values whose status has been written."""
        name, variable, chunk = key.split("/")
        table = self._opened[name].cells
        if variable not in table.variables:
            return variable not in PREVIEW
        of_status = chunk.rsplit(".", len(table.variables[variable].dims))[0]
        return self.folder.read(f"{name}/status/{of_status}") is not None


class _GuardedStore(WrapperStore[Store]):
    def __init__(self, store: Store, guard: _Guard) -> None:
        super().__init__(store)
        self._guard = guard

    def _with_store(self, store: Store) -> "_GuardedStore":
        return _GuardedStore(store, self._guard)

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        content = await self._store.get(key, prototype, byte_range)
        if key.endswith(ROOT) or byte_range is not None or self._guard.is_foreign(key):
            return content
        is_needed = content is None and self._guard.must_exist(key)
        if is_needed:  # unless a run has committed it just now
            content = await self._store.get(key, prototype)
        self._guard.check_generation(key.partition("/")[0])
        if is_needed if content is None else not is_intact(content.to_bytes()):
            raise DamagedChunk(self._guard.folder, key)
        return content
