"""A report as one self-contained HTML file. All text that it is given is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2


@dataclass(frozen=True)
class Picture:
    name: str  # of its file in figures/
    caption: str
    png: bytes
    width: int  # on the page, in CSS pixels

    @property
    def source(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    colour: str
    title: str  # shown on hover


@dataclass(frozen=True)
class Scatter:
    """A scatter plot drawn by the browser, so that each dot has a tooltip. Sizes and positions are in CSS pixels."""

    width: int
    height: int
    dots: Sequence[Dot]
    legend: Sequence[tuple[str, str]]  # a text and its colour
    caption: str
    legend_title: str


@dataclass(frozen=True)
class Marked:
    """Text with one of the template's styles: code, strong, good, bad or undecided."""

    text: str
    style: str


@dataclass(frozen=True)
class Listing:
    """A table in a report, with an optional header. The first `n_text` columns hold words, and the rest numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Marked]]
    n_text: int = 1
    caption: str = ""
    folded_under: str = ""  # if given, the rows stay hidden until this line is clicked


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Bullets | Listing | Picture | Scatter]


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]

    @property
    def pictures(self) -> list[Picture]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, Picture)]

    def html(self) -> str:
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.tests["a"] = lambda block, kind: type(block).__name__ == kind
        template = files("raysearch.reporting").joinpath("page.html.jinja").read_text(encoding="utf-8")
        return environment.from_string(template).render(page=self)
