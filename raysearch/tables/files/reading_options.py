"""The options that say how a table is laid out in its file."""

import shlex
from dataclasses import asdict, dataclass
from typing import Literal

from raysearch.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadingOptions:
    """The options for reading one file. Any that is None is inferred from the file."""

    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: int | Literal["none"] | None = None  # the line or sheet row with the column names, from 1
    transpose: bool = False

    @classmethod
    def parse(
        cls,
        sep: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        header: str | None = None,
        transpose: bool = False,
    ) -> "ReadingOptions":
        """Check and convert the options as they were typed."""
        if sep is not None:
            sep = _SEPARATOR_NAMES.get(sep.lower(), sep)
            if len(sep) != 1 or sep in '"\r\n':
                raise InputError(f"--sep is {sep!r}. Give one character, such as ';', or the word tab or space.")
        if encoding is not None:
            try:
                "a".encode(encoding)
            except (LookupError, UnicodeError):
                raise InputError(f"--encoding is {encoding!r}. Give a name such as utf-8, cp1252 or utf-16.") from None
        if header is None:
            return cls(sep, encoding, sheet, None, transpose)
        if header.lower() == "none":
            return cls(sep, encoding, sheet, "none", transpose)
        if not header.isdecimal() or int(header) < 1:
            raise InputError(f"--header is {header!r}. Give the line that holds the column names, from 1, or none.")
        return cls(sep, encoding, sheet, int(header), transpose)

    def given(self) -> dict[str, str | int | bool]:
        """Return the options that are set, by name."""
        return {name: value for name, value in asdict(self).items() if value}

    def __str__(self) -> str:
        """Spell the options as on a command line."""
        spelled = {"\t": "tab", " ": "space"}
        return " ".join(
            f"--{name}" if value is True else f"--{name} {shlex.quote(spelled.get(str(value), str(value)))}"
            for name, value in self.given().items()
        )


INFERRED = ReadingOptions()
