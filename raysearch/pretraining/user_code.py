"""Pickling and hashing a user's function or class, together with the user's other code that it refers to."""

import hashlib
import sys
import sysconfig
import threading
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
import torch
from pydantic import BaseModel

_LIBRARIES = (
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    Path(__file__).parent.parent,
)
# Python evaluates annotations by these functions, whose closure holds the class's line number.
_ANNOTATORS = ("__annotate__", "__annotate_func__")
# cloudpickle keeps its list of modules in a global.
_PICKLING = threading.Lock()


def pickle_by_value(extension: Any) -> bytes:
    """Pickle an extension so that loading needs the libraries that it uses, and none of the user's files."""
    walk = _Walk(extension)
    with _PICKLING:
        for function in walk.functions:
            _drop_unresolved_annotations(function)
        names = (walk.modules & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[name] for name in names]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(extension)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _drop_unresolved_annotations(function: FunctionType) -> None:
    """cloudpickle evaluates annotations, which fails for a name that is imported only under TYPE_CHECKING."""
    try:
        function.__annotations__  # noqa: B018
    except NameError:
        function.__annotations__ = {}


def code_digest(extension: Any) -> str:
    """Hash an extension's bytecode and the helpers and values that it reads.

    Comments and the file's other code do not count.
    """
    return hashlib.sha256(repr(_Walk(extension).description).encode()).hexdigest()[:16]


class _Walk:
    """Follows an extension's references. The user's code is its own module, and modules in that module's folder."""

    def __init__(self, extension: Any) -> None:
        self.modules = {extension.__module__}
        self.functions: list[FunctionType] = []
        top = sys.modules.get(extension.__module__.partition(".")[0])
        self._folder = Path(getattr(top, "__file__", None) or "notebook").absolute().parent
        self._seen: dict[int, Any] = {}
        self.description = self._describe(extension)

    def _is_own(self, module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        if module and (module == "__main__" or (file and self._is_beside(Path(file)))):
            self.modules.add(module)
        # A module that arrived by value is not in sys.modules.
        return module in self.modules or module not in sys.modules

    def _is_beside(self, file: Path) -> bool:
        is_installed = "site-packages" in file.parts or any(map(file.is_relative_to, _LIBRARIES))
        return file.suffix == ".py" and file.is_relative_to(self._folder) and not is_installed

    def _describe(self, value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | complex() | str() | bytes() | range() | slice() | Path():
                return repr(value)
            case tuple():
                return [self._describe(each) for each in value]
            case set() | frozenset():
                return sorted(repr(self._describe(each)) for each in value)
            case torch.Tensor():
                return self._describe(value.detach().cpu().double().numpy())
            case np.ndarray() | np.generic():
                return repr(value.tolist()) if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
            case CodeType():
                return value.co_code, value.co_names, self._describe(value.co_consts)
            case staticmethod() | classmethod() | MethodType():
                return self._describe((value.__func__, getattr(value, "__self__", None)))
            case property():
                return self._describe(value.fget)
            case partial() | cached_property():
                return self._describe((value.func, getattr(value, "args", ()), getattr(value, "keywords", None)))
        if id(value) in self._seen:
            return "seen"
        self._seen[id(value)] = value
        return self._describe_once(value)

    def _describe_once(self, value: Any) -> Any:
        """Describe an object that may refer back to itself, on the first visit to it."""
        match value:
            case list():
                return self._describe(tuple(value))
            case Mapping():
                return self._describe(tuple(value.items()))
            case FunctionType() if self._is_own(value.__globals__.get("__name__")):
                self.functions.append(value)
                read = [value.__globals__[name] for name in _names_in(value.__code__) if name in value.__globals__]
                cells = [cell.cell_contents for cell in value.__closure__ or ()]
                return self._describe((value.__code__, value.__defaults__, value.__kwdefaults__, read, cells))
            case type() if self._is_own(value.__module__):
                fields = value.model_fields if issubclass(value, BaseModel) else {}
                defaults = {name: None if each.is_required() else each.default for name, each in fields.items()}
                return self._describe((value.__bases__, _members(value), defaults))
            case ModuleType() if self._is_own(value.__name__):
                return self._describe(_members(value))
            case type() | ModuleType():
                return value.__name__
        if hasattr(value, "__name__"):  # a library's function, which may wrap one of the user's
            return str(value.__name__), self._describe(getattr(value, "__wrapped__", None))
        has_state = isinstance(value, torch.nn.Module) or self._is_own(type(value).__module__)
        return self._describe((type(value), getattr(value, "__dict__", None) if has_state else None))


def _members(owner: Any) -> dict[str, Any]:
    """Return a class's members, without those that Python and pydantic add for themselves."""
    return {
        name: value
        for name, value in vars(owner).items()
        if name not in _ANNOTATORS
        and (isinstance(value, FunctionType) or not name.startswith(("__", "_abc_", "model_")))
    }


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
