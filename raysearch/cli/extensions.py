"""`--extensions`: running the user's file, which registers augmentations, methods, scores and rules."""

import functools
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from raysearch.errors import InputError

_HELP = "A Python file, or a folder of them, with your own augmentations, methods, scores or rules."
_OPTION = inspect.Parameter(
    "extensions",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[Path | None, typer.Option(metavar="FILE|DIR", help=_HELP)],
)


def with_extensions(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --extensions, which are loaded before it runs."""

    @functools.wraps(command)
    def wrapper(*arguments: Any, extensions: Path | None = None, **options: Any) -> None:
        if extensions is not None:
            load_extensions(extensions)
        command(*arguments, **options)

    signature = inspect.signature(command)
    wrapper.__signature__ = signature.replace(parameters=[*signature.parameters.values(), _OPTION])  # type: ignore[attr-defined]
    return wrapper


def load_extensions(path: Path) -> None:
    """Import a Python file, or each one in a folder. They may import the files beside them."""
    files = sorted(path.glob("[!._]*.py")) if path.is_dir() else [path]
    if not files or not all(file.is_file() and file.suffix == ".py" for file in files):
        raise InputError(f"--extensions {path} is neither a .py file nor a folder that holds one.")
    # Last, so that no file of the user's hides a library.
    sys.path.append(str(files[0].parent.resolve()))
    for file in files:
        if "." in file.stem or _origin(file.stem) != file.resolve():
            raise InputError(f"{file} cannot be imported as {file.stem!r}: that name has a dot or is taken. Rename it.")
        try:
            importlib.import_module(file.stem)
        except Exception as error:
            raise InputError(_failure(file, error)) from error


def _origin(module: str) -> Path | None:
    spec = importlib.util.find_spec(module)
    return Path(spec.origin).resolve() if spec and spec.origin else None


def _failure(file: Path, error: Exception) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename).name == file.name]
    place = f"{file}, line {frames[-1].lineno}" if frames else file
    if isinstance(error, ModuleNotFoundError):
        return f"{place}: {error}. Install it; or, if it is your own file, give --extensions the folder with both."
    return f"{place}: {error}" if isinstance(error, InputError) else f"{place}: {type(error).__name__}: {error}"
