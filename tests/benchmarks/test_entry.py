"""The timed benchmarks are not part of the suite; `python -m benchmarks smoke` runs them."""

from importlib import import_module

import pytest


@pytest.mark.parametrize(
    "name", ["__main__", "scenarios.backlog", "scenarios.handlers", "scenarios.ingest", "scenarios.registry"]
)
def test_benchmark_module_imports(name):
    assert import_module(f"benchmarks.{name}").__doc__
