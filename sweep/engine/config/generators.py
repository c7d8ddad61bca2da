"""NumPy's and Python's global generators, from which a user's function may draw."""

import ctypes
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_TWISTER_BYTES = 4 * (624 + 1)  # the words of a Mersenne Twister, and its position among them


class _Seeder:
    """Seeds both generators, unless they are still just as the same seed left them.

    Seeding takes 5 µs, which is more than all else in a cheap cell, and so does asking for the states. To
    compare their memory takes 0.3 µs.
    """

    def __init__(self) -> None:
        pythons: Any = vars(random)["random"].__self__
        header = object.__basicsize__  # holds a count of references, which changes
        self._pythons = _memory(id(pythons) + header, type(pythons).__basicsize__ - header)
        self._numpys = memoryview(b"")
        self._seed: int | None = None
        self._twister: object = None
        self._seeded: object = None

    def __call__(self, seed: int) -> None:
        twister = np.random.get_bit_generator()  # type: ignore[attr-defined]
        if seed == self._seed and twister is self._twister and self._seeded == (self._numpys, self._pythons):
            return
        np.random.seed(seed % 2**32)
        random.seed(seed)
        if twister is not self._twister and isinstance(twister, np.random.MT19937):
            self._twister, self._numpys = twister, _memory(twister.ctypes.state_address, _TWISTER_BYTES)
        self._seed = seed if twister is self._twister else None  # a user may have put in another kind
        self._seeded = bytearray(self._numpys), bytearray(self._pythons)


def _memory(address: int, n_bytes: int) -> memoryview:
    return memoryview((ctypes.c_char * n_bytes).from_address(address)).toreadonly()


seed_global_generators = _Seeder()


@contextmanager
def global_generators_kept() -> Iterator[None]:
    """A seeded call changes the global generators, which in the driver's process are the user's."""
    numpys, pythons = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpys)
        random.setstate(pythons)
