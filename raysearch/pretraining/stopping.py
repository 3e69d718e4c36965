"""Stops training that runs in another thread, which no signal reaches."""

from contextvars import ContextVar
from threading import Event

stop_request: ContextVar[Event] = ContextVar("stop_request")


class Stopped(BaseException):
    """Raised to end a pack that nobody waits for. As an Exception, it would be recorded as the pack's failure."""


def raise_if_stopped() -> None:
    if (request := stop_request.get(None)) and request.is_set():
        raise Stopped
