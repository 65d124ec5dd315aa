"""Names in scripts that matplotlib's own font lacks, such as Chinese and Japanese."""

import io
import warnings
from functools import lru_cache

from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

USUAL = "DejaVu Sans"


@lru_cache(4096)
def _family_with(character: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != USUAL)
    for font in fonts:
        plain = (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
        if plain and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None


def provide(figure: Figure) -> bool:
    """Give the figure's text the installed fonts that it needs. Return whether there are any."""
    texts = figure.findobj(Text)
    for axes in figure.axes:
        texts += axes.get_xticklabels() + axes.get_yticklabels()
    letters = {c for text in texts for c in text.get_text() if c.isprintable() and not c.isascii()}
    needed = set(map(_family_with, letters)) - {USUAL}
    for text in texts if needed else ():
        text.set_fontfamily([*text.get_fontfamily(), *sorted(filter(None, needed))])
    return None not in needed


def as_live_text(figure: Figure) -> bytes:
    """Return SVG, whose text the reader's browser draws with its own fonts."""
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(stream := io.BytesIO(), format="svg", metadata={"Date": None})
    return stream.getvalue()
