"""The augmentations, methods and scores that a user has registered, and how they reach other processes."""

import difflib
import pickle
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

from raysearch.errors import InputError
from raysearch.pretraining.user_code import code_digest, pickle_by_value

ExtensionKind = Literal["augmentation", "method", "score"]
Extension = tuple[ExtensionKind, str]

REGISTERED: dict[ExtensionKind, dict[str, Any]] = {"augmentation": {}, "method": {}, "score": {}}
# The attribute in which a registered function or class keeps its kind and name.
MARK = "__raysearch_extension__"
HOW_TO_REGISTER = "Import the file that registers it, or on the command line give that file with --extensions."
_THIS_PROCESS = uuid.uuid4().hex
_installed: dict[Extension, bytes] = {}


def registered(kind: ExtensionKind, name: str) -> Any:
    if name not in REGISTERED[kind]:
        raise InputError(f"the {kind} {name!r} is not registered. {HOW_TO_REGISTER}")
    return REGISTERED[kind][name]


def unknown_name(name: Any, known: Collection[str]) -> str:
    """Return the sentences that tell a user what to write in place of `name`."""
    if close := difflib.get_close_matches(str(name), known, n=1):
        return f"unknown name. Did you mean {close[0]!r}?"
    return f"unknown name. Choose from {', '.join(sorted(known))}." if known else "unknown name."


def name_of(value: Any) -> Any:
    """Return the name of a registered function or class, and any other value as it is.

    It is registered again, since it may have been pickled into a process that never ran its decorator.
    """
    if not (mark := getattr(value, "__dict__", {}).get(MARK)):
        return value
    kind, name = mark
    if kind in REGISTERED:
        REGISTERED[kind][name] = value
    return name


def digests(extensions: Iterable[Extension]) -> dict[str, str]:
    """Return a hash of each extension's code, under a name such as "score 'spread'"."""
    return {f"{kind} {name!r}": code_digest(registered(kind, name)) for kind, name in sorted(set(extensions))}


@dataclass(frozen=True)
class Bundle:
    """Extensions with their code, for a process that cannot import the user's files. It is never saved."""

    pickles: dict[Extension, bytes]
    origin: str

    @classmethod
    def of(cls, extensions: Iterable[Extension]) -> Self:
        pickles = {}
        for kind, name in set(extensions):
            extension = registered(kind, name)
            try:
                pickles[kind, name] = pickle_by_value(extension)
            except (pickle.PickleError, TypeError) as error:
                raise InputError(
                    f"the {kind} {name!r} cannot be sent to the workers: {error}. Create that object inside its code."
                ) from error
        return cls(pickles, _THIS_PROCESS)

    @classmethod
    def of_registered(cls) -> Self:
        return cls.of((kind, name) for kind, names in REGISTERED.items() for name in names)

    def install(self) -> None:
        """Register the extensions in this process, unless they came from it."""
        for (kind, name), code in self.pickles.items():
            if self.origin != _THIS_PROCESS and _installed.get((kind, name)) != code:
                REGISTERED[kind][name], _installed[kind, name] = pickle.loads(code), code
