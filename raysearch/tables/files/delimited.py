"""Read the lines of a CSV or TSV file."""

import bz2
import csv
import gzip
import itertools
import logging
import lzma
import math
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from raysearch.errors import InputError
from raysearch.tables.files.header import Grid, Line
from raysearch.tables.files.reading_options import ReadingOptions
from raysearch.tables.names import listed

logger = logging.getLogger(__name__)

OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".gzip": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Single-byte encodings cannot be told apart on a few accents, and a guess that varied by file would split categories.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Another script, damaged UTF-8, or a sign or capital inside a word, which is what Windows-1250 and Mac Roman leave.
_GARBLED = re.compile(r"[^\0-\x7f]{4}|[ÂÃ][^\0-\x7fÀ-ÿ]|[A-Za-z][ŠŽŸ‚ƒ„†‡ˆ‰‹›˜¡¥¨¯³¹¼¾¿][a-z]")  # noqa: RUF001
_SEPARATORS = "\t;|,"  # a tie goes to the one that is least likely inside a cell
_EXCEL_SEPARATOR_LINE = re.compile(r"sep=(.)\s*")
_BLOCK_BYTES = 2**16
_SAMPLE_CHARACTERS = 50_000
_LONGEST_CELL = 2**26


@contextmanager
def delimited_grid(path: Path, options: ReadingOptions) -> Iterator[Grid]:
    """Open a text file as a grid of cells. Errors in reading it become messages that name the cause."""
    encoding = options.encoding
    opener = OPENERS.get(path.suffix.lower(), open)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        encoding = encoding or (_encoding(path, opener) if path.is_file() else "utf-8")  # a pipe can be read only once
        with opener(path, "rt", encoding=encoding, newline="") as text:
            head = [text.readline().removeprefix("\ufeff"), *text.readlines(_SAMPLE_CHARACTERS)]
            head += itertools.islice(text, 5)
            if "\0" in head[0]:
                raise _not_text(path)
            if declared := _EXCEL_SEPARATOR_LINE.fullmatch(head[0]):
                head[0] = "\n"
            first = options.header - 1 if isinstance(options.header, int) else 0
            separator = options.sep or (declared[1] if declared else _separator(head[first:]))
            # Lines above a given header are not parsed: they may hold anything, such as an unclosed quote.
            lines = _lines(itertools.islice(itertools.chain(head, text), first, None), separator, first, path)
            # Under a comma, an extra cell in every row is more often a decimal comma. R quotes its row names.
            yield Grid(str(path), lines, may_have_row_names=separator != "," or head[-1].startswith('"'))
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text throughout. Name its encoding with --encoding, or save it as UTF-8."
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it again as CSV.") from error


def _lines(text: Iterator[str], separator: str, skipped: int, path: Path) -> Iterator[Line]:
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True), skipped
    try:
        for row in reader:
            yield line + 1, row
            line = skipped + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {line + 1:,} of {path} cannot be read ({error}). Check that its double quotes are closed, "
            "and doubled inside a cell."
        ) from error


def _encoding(path: Path, opener: Callable[..., IO[bytes]]) -> str:
    """Return the encoding that charset-normalizer finds in the first block that is not plain ASCII."""
    with opener(path, "rb") as file:
        block = next((block for block in iter(lambda: file.read(_BLOCK_BYTES), b"") if not block.isascii()), b"")
        if not block:
            return "utf-8"
        if b"\0" not in block:
            block += file.readline()  # completes the last character
    # The library's ranking is made for prose: in a table of numbers it can reject valid UTF-8. So our order decides.
    matches = from_bytes(block, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    fitting = {encoding for match in matches for encoding in match.could_be_from_charset}
    encoding = next((encoding for encoding in _ENCODINGS if encoding in fitting), None)
    if encoding is None:
        raise _not_text(path)
    if encoding == "cp1252":
        words = [word for word in re.split(r"[\s,;|]", block.decode("cp1252"), flags=re.ASCII) if not word.isascii()]
        if any(map(_GARBLED.search, words)):
            raise _not_text(path)
        shown = listed(list(dict.fromkeys(words))[:3])
        logger.warning("Reading %s as Windows-1252, which gives %s. If that is wrong, pass --encoding.", path, shown)
    return encoding


def _not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its encoding with --encoding, "
        "such as cp1250 or mac_roman; if not, save the table as CSV, Parquet, Feather or .xlsx."
    )


def _separator(head: list[str]) -> str:
    """Return the separator that splits the most lines into one number of cells."""

    def agreeing_lines(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if row)
        count = max((count for width, count in widths.items() if width > 1), default=0)
        return count if 4 * count > widths.total() or not widths[1] else 0

    # Spaces are common inside cells, so they count only between the quoted names that R's write.table writes.
    spaced = bool(head) and bool(re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', head[0]))
    counts = {separator: agreeing_lines(separator) for separator in _SEPARATORS}
    return " " if spaced else max(counts, key=counts.__getitem__) if any(counts.values()) else ","
