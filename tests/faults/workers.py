"""Watching and steering Ray's workers, through the hook that hooks/sitecustomize.py puts in them."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from raysearch.files import write_json

PATIENCE_SECONDS = 400


def wait_until(condition, *, unless=lambda: None):
    """Return the condition's first true value. A true value of `unless` says why that will never come."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        if (reason := unless()) and not condition():
            raise AssertionError(reason)
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


@dataclass(frozen=True)
class Start:
    """A pack has reached a worker."""

    number: int
    keys: list[str]
    pid: int
    thread: str
    node: str
    device: str
    gpus: float
    memory_fraction: float | None
    table_at: str


class Workers:
    """Every pack is held at its start until it is released."""

    def __init__(self, control: Path):
        self.control = control
        control.mkdir(exist_ok=True)

    @property
    def environment(self):
        paths = [str(Path(__file__).parent / "hooks"), *filter(None, [os.environ.get("PYTHONPATH")])]
        return {"TEST_CONTROL": str(self.control), "PYTHONPATH": os.pathsep.join(paths)}

    def starts(self):
        found = (Start(int(path.stem), **json.loads(path.read_text())) for path in self.control.glob("*.start"))
        return sorted(found, key=lambda start: start.number)

    def start(self, number, *, unless):
        return wait_until(lambda: self.starts()[number:], unless=unless)[0]

    def release(self, start, **order):
        write_json(self.control / f"{start.number}.order", order)

    def release_all(self, **order):
        write_json(self.control / "standing.order", order)

    def forget(self):
        for path in self.control.iterdir():
            path.unlink()
