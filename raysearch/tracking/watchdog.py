"""Ends the logging process when a store hangs. Database drivers have no common timeout."""

import faulthandler

_STALL_SECONDS = 60


def start() -> None:
    """Start the countdown, or start it again."""
    faulthandler.dump_traceback_later(_STALL_SECONDS, exit=True)


def stop() -> None:
    faulthandler.cancel_dump_traceback_later()
