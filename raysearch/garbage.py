"""Python's cycle collector, tuned for a process of our own. Never call it in a user's program."""

import atexit
import gc
import sys


def collect_rarely() -> None:
    """Make the garbage collector run less often.

    That spares a third of the time that importing torch takes, and a second at exit, in which nothing is found to free.
    """
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # Triton, which torch.compile imports, prints every object that it finds uncollected at exit.
    if "triton" not in sys.modules:
        gc.freeze()
