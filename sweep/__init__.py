"""Sweep clustering methods over contaminated data, store the results as cubes, and analyse them.

``__init__.pyi`` is the table of public names. Each is imported on first use, so the command starts fast.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
