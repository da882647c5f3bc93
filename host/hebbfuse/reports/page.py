"""Building blocks for one self-contained HTML page. Every string that is not already `Html` is shown as text."""

import base64
import html
import io
import warnings
from collections.abc import Iterable, Sequence

from matplotlib import rc_context
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from hebbfuse.io.console import printable
from hebbfuse.io.files import PathLike, atomic_path

POINTS_PER_INCH = 72
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 66rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d9dee3 }
.verdict, .problem { border-left: .4rem solid #8a929b; background: #f4f6f8; padding: .7rem 1rem; margin: .8rem 0 }
.verdict { font-size: 1.25rem } .problem p { margin: .15rem 0 }
.good { border-color: #2a9160 } .fair, .moderate { border-color: #e0a01a } .poor, .serious { border-color: #c8321e }
figure { margin: 1rem 0 } img { max-width: 100% } figcaption { color: #56616d; font-size: .9rem }
.grid { display: grid; gap: 0 1.5rem; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)) }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1.4rem .25rem 0; border-bottom: 1px solid #e6eaee }
"""


class Html(str):
    """Markup that is safe to place in a page."""


def tag(name: str, *content: object, css_class: str = "") -> Html:
    """An element around some text or other elements."""
    inner = "".join(part if isinstance(part, Html) else html.escape(printable(str(part))) for part in content)
    opening = f'{name} class="{css_class}"' if css_class else name
    return Html(f"<{opening}>{inner}</{name}>\n")


def heading(text: str) -> Html:
    """The title of a section."""
    return tag("h2", text)


def paragraph(text: str) -> Html:
    """Running text."""
    return tag("p", text)


def bullets(items: Iterable[str]) -> Html:
    """A list."""
    return tag("ul", *(tag("li", item) for item in items))


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """Rows of cells under their titles."""
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("tr", *(tag("th", title) for title in titles)), *body), css_class="scroll")


def grid(blocks: Iterable[Html]) -> Html:
    """Blocks side by side, as many as fit."""
    return tag("div", *blocks, css_class="grid")


def picture(figure: Figure, caption: str) -> Html:
    """A figure, embedded in the page."""
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hebbfuse"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        _lay_out(figure)
        figure.savefig(buffer, format="svg", dpi=120, metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    image = Html(f'<img alt="{html.escape(printable(caption))}" src="{source}">')
    return tag("figure", image, tag("figcaption", caption))


def _lay_out(figure: Figure) -> None:
    """Fix the layout as the SVG will have it. Left to `savefig`, that takes a whole drawing more."""
    FigureCanvasSVG(figure)
    figure.set_dpi(POINTS_PER_INCH)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def write_page(path: PathLike, title: str, blocks: Iterable[Html]) -> None:
    """Write the blocks as one page that needs no other file."""
    settings = Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">')
    head = tag("head", settings, tag("title", title), tag("style", Html(STYLE)))
    body = tag("body", tag("h1", title), *blocks)
    with atomic_path(path) as scratch:
        scratch.write_text(f'<!doctype html>\n<html lang="en">\n{head}{body}</html>\n', encoding="utf-8")
