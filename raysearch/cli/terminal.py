"""Messages and the progress display."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

SECONDS_BETWEEN_LINES = 15


@cache
def console() -> Console:
    """Return a console on a duplicate of standard output, which itself goes to a log file while Ray runs."""
    own = os.fdopen(os.dup(sys.stdout.fileno()), "w", errors="replace")
    return Console(file=own, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console().print(message)


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.show: Callable[[str], None] = say
        self._about_tables: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if message not in self._about_tables:
            self.show(message)
        if record.name.startswith("raysearch.tables."):  # a command may pass over one file several times
            self._about_tables.add(message)


def show_messages() -> None:
    console()
    logger = logging.getLogger("raysearch")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)


def keep_messages_off_stdout() -> None:
    """Send messages to standard error, for a command whose output a program will parse."""
    for handler in logging.getLogger("raysearch").handlers:
        if isinstance(handler, _Messages):
            handler.show = lambda message: print(message, file=sys.stderr)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} hours" if seconds < 72 * 3600 else f"{seconds / 86400:.0f} days"


def progress_line(done: int, total: int | None, done_at_start: int, seconds: float) -> str:
    """Format the number of models done and the time left.

    Models read from the journal do not count towards the rate.
    """
    if total is None:
        return f"{done:,} models done"
    line = f"{done:,} of {max(total, done):,} models done"
    if done_at_start < done < total:
        line += f", about {duration(seconds / (done - done_at_start) * (total - done))} left"
    return line


@contextmanager
def progress_display(total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar on a terminal, and lines elsewhere.

    Yield a function to call with the number of models done.
    """
    on_terminal = console().is_terminal
    columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    bar = Progress(*columns, console=console(), transient=True, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task("starting", total=total)
    start: tuple[int, float] | None = None
    last_line = -float("inf")

    def update(done: int) -> None:
        nonlocal start, last_line
        now = time.monotonic()
        start = start or (done, now)
        line = progress_line(done, total, start[0], now - start[1])
        bar.update(task, completed=done, description=line)
        if not on_terminal and (now - last_line >= SECONDS_BETWEEN_LINES or (total and done >= total)):
            say(line)
            last_line = now

    with bar if on_terminal else nullcontext():
        yield update
