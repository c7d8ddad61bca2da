"""The built-in methods, found by their signatures, so that a new one is tested without being listed."""

import inspect

import pytest

import algorithms


def each_method(parameter="X"):
    """Run a test for every method that takes ``parameter``."""
    public = [getattr(algorithms, name) for name in algorithms.__all__]
    methods = [f for f in public if inspect.isfunction(f) and parameter in inspect.signature(f).parameters]
    return pytest.mark.parametrize("method", methods, ids=lambda method: method.__name__)
