"""Sweep clustering methods over contaminated data, store the results as cubes, and analyse them.

``__init__.pyi`` is the table of public names. Each is imported on first use, so the command starts fast.
"""

import sys
from importlib import machinery, util
from pathlib import Path

import lazy_loader

# Take the ``algorithms`` that is installed beside this package: a user's algorithms.py would hide it.
_spec = machinery.PathFinder.find_spec("algorithms", [str(Path(__file__).parent.parent)])
if _spec and _spec.loader and "algorithms" not in sys.modules:
    sys.modules["algorithms"] = util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["algorithms"])

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
