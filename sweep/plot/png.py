"""Write one of our figures as a PNG file, quickly.

Pillow tries every filter on every row. On a chart that takes three times as long, and saves no bytes.
"""

import struct
import zlib
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

SIGNATURE = b"\x89PNG\r\n\x1a\n"
INCHES_PER_METRE = 39.37


def write_png(figure: Figure, path: Path) -> None:
    """The pixels are those of ``figure.savefig(path, dpi="figure")``."""
    pixels, (width, height) = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    rows = np.zeros((height, 1 + 4 * width), np.uint8)  # each begins with its filter, and 0 is none
    rows[:, 1:] = np.frombuffer(pixels, np.uint8).reshape(height, -1)
    per_metre = round(figure.dpi * INCHES_PER_METRE)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0),  # 8 bits for each of RGBA
        b"pHYs" + struct.pack(">IIB", per_metre, per_metre, 1),
        b"IDAT" + zlib.compress(rows.data, 1),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(SIGNATURE + b"".join(framed))
