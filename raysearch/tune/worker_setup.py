"""Imported by each worker of an embedded Ray as it starts.

The worker then ends when the Ray that started it is killed. Ray's own check takes a parent that nobody has reaped for
a living one, as happens in a container without an init.
"""

import os
import sys
import threading
import time

from raysearch.garbage import collect_rarely


def _exit_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _report_unless_exiting(unraisable: "sys.UnraisableHookArgs") -> None:
    """Keep quiet about Ray's signal to end, which can reach a worker that is already running its destructors."""
    if unraisable.exc_type is not SystemExit:
        sys.__unraisablehook__(unraisable)


collect_rarely()
sys.unraisablehook = _report_unless_exiting
threading.Thread(target=_exit_without, args=(os.getppid(),), name="orphans", daemon=True).start()
