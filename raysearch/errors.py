"""Errors that reach the user as one message, without a traceback."""

from numbers import Integral
from typing import Any


class RaysearchError(Exception):
    """The work could not be finished, for a reason that the message gives. Exit status 1."""

    exit_status = 1


class InputError(RaysearchError, ValueError):
    """The user's input is at fault; the message names the cause and the remedy. Exit status 2."""

    exit_status = 2


def whole_number(name: str, value: Any, least: int) -> int:
    """Return a parameter's value as an int, or raise an InputError that names the parameter."""
    if not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} to {2**32 - 1:,}.")
    return int(value)
