"""Seeds for the property tests: a few fixed ones, or the one that $PROPERTY_SEED names.

Hypothesis tests need nothing from here, but must not be nested in another test. A test that draws from
`random` takes its seed from `seeded`.
"""

import contextlib
import functools
import importlib
import math
import os
import pkgutil

import hypothesis
import pytest

CHOSEN = int(os.environ["PROPERTY_SEED"]) if os.environ.get("PROPERTY_SEED") else None
FIXED = (0, 1, 2)


def seeded(count=1, first=0):
    """Run a test with `count` values of `seed`. Different values of $PROPERTY_SEED never overlap."""
    start = first + (CHOSEN or 0) * count
    seeds = [pytest.param(seed, marks=pytest.mark.seeded) for seed in range(start, start + count)]
    return pytest.mark.parametrize("seed", seeds)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Split a Hypothesis test's examples among the fixed seeds, or give them all to $PROPERTY_SEED."""
    test = pyfuncitem.obj
    if not hypothesis.is_hypothesis_test(test):
        return (yield)
    _import_brain()
    seeds = FIXED if CHOSEN is None else (CHOSEN,)
    # Hypothesis has no public way to change the settings of a test that has its own.
    original = test._hypothesis_internal_use_settings
    per_seed = hypothesis.settings(original, max_examples=math.ceil(original.max_examples / len(seeds)))

    def under_each_seed(**arguments):
        for seed in seeds:
            hypothesis.seed(seed)(test)(**arguments)

    test._hypothesis_internal_use_settings, pyfuncitem.obj = per_seed, under_each_seed
    try:
        return (yield)
    finally:
        test._hypothesis_internal_use_settings, pyfuncitem.obj = original, test


@functools.cache
def _import_brain():
    """Import everything: Hypothesis draws on imported modules' constants, so test order would matter."""
    for name in ("brain", "sandbox", "dream", "evals"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if not module.name.endswith("__main__"):
                with contextlib.suppress(ImportError):  # Some are for POSIX only.
                    importlib.import_module(module.name)
