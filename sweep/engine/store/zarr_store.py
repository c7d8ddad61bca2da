"""A folder as a Zarr store. zarr-python encodes, and the folder makes each write atomic and durable."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any

from zarr.abc.store import ByteRequest, Store

from sweep.engine.store.files import DOCUMENT, DamagedChunk, is_intact
from sweep.engine.store.folders import Folder
from sweep.errors import SweepError


class ZarrFiles(Store):
    """Whole files only, and no listing: the root document says what a store holds."""

    supports_writes = True
    supports_deletes = False
    supports_listing = False

    def __init__(self, folder: Folder, *, read_only: bool = False) -> None:
        super().__init__(read_only=read_only)
        self.folder = folder

    def __eq__(self, other: object) -> bool:
        return self is other

    def read(self, key: str) -> bytes | None:
        content = self.folder.read(key)
        if content is not None and not key.endswith(DOCUMENT) and not is_intact(content):
            raise DamagedChunk(self.folder, key)
        return content

    async def get(self, key: str, prototype: Any, byte_range: ByteRequest | None = None) -> Any:
        if byte_range is not None:
            raise SweepError(f"{key} is sharded. Open it with xarray.open_zarr.")
        content = await asyncio.to_thread(self.read, key)
        return None if content is None else prototype.buffer.from_bytes(content)

    async def set(self, key: str, value: Any) -> None:
        await asyncio.to_thread(self.folder.write, key, value.to_bytes())

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self.folder.read, key) is not None

    async def get_partial_values(self, prototype: Any, key_ranges: Iterable[Any]) -> list[Any]:
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    async def delete(self, key: str) -> None:
        raise NotImplementedError

    def list(self) -> AsyncIterator[str]:
        raise NotImplementedError

    def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        raise NotImplementedError

    def list_dir(self, prefix: str) -> AsyncIterator[str]:
        raise NotImplementedError
