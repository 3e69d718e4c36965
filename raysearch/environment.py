"""Environment variables for a block of code. Ray and MLflow take many settings in no other way."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Set these variables, and afterwards put back what they were."""
    with variables_restored(settings):
        os.environ.update(settings)
        yield


@contextmanager
def variables_restored(names: Iterable[str]) -> Iterator[None]:
    """Afterwards put back what these variables were. The others may be another thread's to change."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
