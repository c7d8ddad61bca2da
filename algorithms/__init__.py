"""Clustering and regression methods as plain functions on arrays.

``__init__.pyi`` is the table of public names. Each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
