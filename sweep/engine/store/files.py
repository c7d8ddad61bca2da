"""The files of a store: its documents, and chunks that carry a checksum."""

import google_crc32c

from sweep.engine.store.folders import Folder
from sweep.errors import SweepError

DOCUMENT = "zarr.json"
CHECKSUM_BYTES = 4  # of the CRC-32C that ends a chunk


class DamagedChunk(SweepError):
    def __init__(self, folder: Folder, key: str) -> None:
        super().__init__(f"The chunk {key} of {folder} is damaged. Run the sweep again to recompute it.")


def is_intact(chunk: bytes | None) -> bool:
    """Zarr's crc32c codec ends a chunk with its checksum, so it can be checked without decompressing."""
    if chunk is None or len(chunk) <= CHECKSUM_BYTES:
        return False
    content, checksum = chunk[:-CHECKSUM_BYTES], chunk[-CHECKSUM_BYTES:]
    return int(google_crc32c.value(content)) == int.from_bytes(checksum, "little")
