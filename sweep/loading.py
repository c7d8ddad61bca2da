"""Opening stores, of every released format."""

from sweep.engine.store.reading import load

__all__ = ["load"]
