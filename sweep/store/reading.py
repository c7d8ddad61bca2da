"""Opening a store with xarray."""

from typing import Any

import xarray as xr
from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from sweep.errors import SweepError
from sweep.store.chunks import DamagedChunk, is_intact
from sweep.store.cubes import ROOT, read_contents
from sweep.store.folders import Folder, LocalFolder, Location, open_folder


def load(store: Location) -> xr.DataTree:
    """The cubes of a store, by algorithm. Values are read when used, also while a run fills the store."""
    folder = open_folder(store)
    guard = _Guard(folder)
    if isinstance(folder, LocalFolder):
        files: Store = LocalStore(folder.path, read_only=True)
    else:
        files = FsspecStore.from_url(folder.location, read_only=True)
    guarded: Any = _GuardedStore(files, guard)
    return xr.open_datatree(
        guarded, engine="zarr", consolidated=True, zarr_format=3, chunks=None, cache=False
    )


class _Guard:
    """Notices when a cube has been laid out anew, which gives its chunks another meaning."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.opened = self.current = self._generations()
        self.stamp: object = None

    def _generations(self) -> dict[str, int]:
        return {name: cube.generation for name, cube in read_contents(self.folder).cubes.items()}

    def check(self, name: str) -> None:
        if (stamp := self.folder.stamp(ROOT)) != self.stamp:
            self.current, self.stamp = self._generations(), stamp
        if self.current.get(name) != self.opened.get(name):
            raise SweepError(
                f"The cube {name} has grown or been recomputed since {self.folder} was opened. Load it again."
            )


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
        if not key.endswith(ROOT):
            self._guard.check(key.partition("/")[0])
            if content is not None and byte_range is None and not is_intact(content.to_bytes()):
                raise DamagedChunk(self._guard.folder, key)
        return content
