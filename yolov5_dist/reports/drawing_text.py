"""Text in any script, set in whichever font on this machine has its letters."""

import functools
import importlib.util
import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolov5_dist.images import Pixels

NO_FONT_REMEDY = "Install a font for that script, such as Noto (on Debian: fonts-noto-cjk, fonts-noto-core)."


@functools.cache
def default_font() -> str:
    """Matplotlib's DejaVu Sans, which has Latin, Greek, Cyrillic, Arabic and Hebrew, without importing it."""
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    return str(Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf")


@functools.cache
def system_fonts() -> list[str]:
    from matplotlib.font_manager import findSystemFonts

    def preference(path: str) -> tuple[bool, bool, str]:
        name = Path(path).name.lower()
        return any(style in name for style in ("bold", "italic", "oblique")), "sans" not in name, name

    return sorted((path for path in findSystemFonts() if "lastresort" not in path.lower()), key=preference)


def font_for(text: str) -> str | None:
    """A font file with every letter of `text`, if there is one."""
    if text.isascii():
        return default_font()
    return font_with(frozenset(letter for letter in text if unicodedata.category(letter)[0] in "LMS") | {"0"})


@functools.cache
def font_with(letters: frozenset[str]) -> str | None:
    if has_letters(default_font(), letters):
        return default_font()
    return next((path for path in system_fonts() if has_letters(path, letters)), None)


def has_letters(path: str, letters: frozenset[str]) -> bool:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return False
    return font.scalable and all(font.get_char_index(ord(letter)) for letter in letters)


def legible(name: str, number: int) -> str:
    """The class's name on one line, or its number where the name would be a row of empty boxes."""
    return " ".join(name.split()) if font_for(name) else f"class {number}"


@functools.lru_cache(64)
def sized_font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


@functools.lru_cache(1024)
def text_mask(text: str, size: int) -> Pixels:
    """Ink coverage from 0 to 255, (height, width), with a small margin."""
    font = sized_font(font_for(text) or default_font(), size)
    margin = max(size // 5, 2)
    mask = Image.new("L", (round(font.getlength(text)) + 2 * margin, round(1.3 * size)))
    ImageDraw.Draw(mask).text((margin, size), text, fill=255, font=font, anchor="ls")
    return np.asarray(mask)
