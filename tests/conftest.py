import os
import signal

import pytest
import torch

from raysearch.garbage import collect_rarely
from raysearch.tune.session import ray_session

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Ray's workers would yield to the other tests, while its idle daemons went on polling for minutes.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
# The tests' tensors are too small to share between threads.
torch.set_num_threads(1)
collect_rarely()
# A background job starts with Ctrl-C ignored, and a test that presses it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

# With several processes, the longest files must start first, or one process would end long after the others.
LONGEST = [
    "test_commands.py",
    "test_multinode.py",
    "test_program.py",
    "test_predictors.py",
    "test_on_ray.py",
    "test_own_tuner.py",
    "test_hosts.py",
    "test_searchers.py",
    "test_sessions.py",
    "test_prediction.py",
    "test_follower.py",
]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LONGEST.index(item.path.name) if item.path.name in LONGEST else len(LONGEST))


@pytest.fixture(scope="module")
def ray_here():
    with ray_session(None):
        yield
