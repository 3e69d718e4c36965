"""Python's cycle collector, tuned for a process of our own. Never call it in a user's program."""

import atexit
import gc


def collect_rarely() -> None:
    """Spare a third of the time that importing torch takes, and a second at exit, in which nothing is found to free."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
