import gc
import os
import sys

import pytest
from hypothesis import settings

from hookwell.local.environment import build_isolated_environment
from tests.botocore_speedups import speed_up_emulator
from tests.parameter_validation import parameter_errors  # noqa: F401 - an autouse fixture
from tests.scheduling import FileScheduler

_isolated_environment = build_isolated_environment(os.environ)
os.environ.clear()
os.environ.update(_isolated_environment)

# uv installs no bytecode, and many containers disable writing it. Each subprocess would then compile moto.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

speed_up_emulator()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# The default of 2,000 allocations spends an eighth of the suite's time in collections.
gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True, scope="module")
def freeze_long_lived_objects():
    """Exclude the modules and caches that the previous tests loaded from later garbage collections."""
    gc.collect()
    gc.freeze()


def pytest_configure(config):
    # Hypothesis looks for references to its generator with `gc.get_referrers`, which omits frozen objects.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random` was passed")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """The extra worker uses the core of a test that is waiting for a timeout or a subprocess."""
    return os.process_cpu_count() + 1


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return FileScheduler(config, log)
