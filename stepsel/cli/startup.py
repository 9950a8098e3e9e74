"""Sparing the command line imports that it has no use for."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

import numpy

_UNUSED_PARTS_OF_NUMPY = ("f2py", "testing")


def defer_unused_imports() -> None:
    """SciPy names every part of NumPy as it loads, and these take a seventh of a small run. They now load on use."""
    for part in _UNUSED_PARTS_OF_NUMPY:
        if (name := f"numpy.{part}") not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, part, module)
