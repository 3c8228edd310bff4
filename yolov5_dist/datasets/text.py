"""Label files as text and as XML."""

import codecs
import re
from xml.etree import ElementTree

from yolov5_dist.datasets.annotation import AnnotationError

DECLARATION = re.compile(r"<\?xml[^>]*>", re.IGNORECASE)
DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf|gb)([\w-]+)""", re.IGNORECASE)
BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
ROOT_TAG = re.compile(r"<([A-Za-z][\w.-]*)")


def to_text(data: bytes, legacy: str = "gb18030") -> str:
    """UTF-16 by its mark, else UTF-8, else what labelImg writes on Chinese Windows without saying so."""
    marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if marked else ("utf-8-sig", legacy):
        try:
            return data.decode(encoding)
        except (ValueError, LookupError):
            continue
    raise AnnotationError("the text is not UTF-8, UTF-16 or GBK; save it as UTF-8")


def to_xml(data: bytes) -> tuple[ElementTree.Element, str]:
    """The root, and what was wrong if the file had to be mended.

    Only faults that cannot hide an object are mended: a file that is cut short is refused.
    """
    declared = DECLARED_ENCODING.match(data)
    text = to_text(data, declared[1].decode()) if declared else to_text(data)
    if "<!ENTITY" in text:
        raise AnnotationError("the XML declares entities, which are never expanded")
    # Editors change a file's encoding without changing its declaration.
    text = DECLARATION.sub("", text, count=1)
    if "xmlns=" in text:
        text = re.sub(r"""\sxmlns=("[^"]*"|'[^']*')""", "", text)
    try:
        return ElementTree.fromstring(text), ""
    except ElementTree.ParseError as error:
        fault = str(error)
    text = BARE_AMPERSAND.sub("&amp;", CONTROL_CHARACTER.sub("", text))
    if (root := ROOT_TAG.search(text)) and (end := text.rfind(f"</{root[1]}>")) > 0:
        text = text if "<object" in text[end:] else f"{text[:end]}</{root[1]}>"
    try:
        return ElementTree.fromstring(text), fault
    except ElementTree.ParseError:
        raise AnnotationError(f"the XML is malformed or cut short ({fault})") from None


def root_tag(start: str) -> str:
    found = ROOT_TAG.search(re.sub(r"<!--.*?-->", "", start, flags=re.DOTALL))
    return found[1].lower() if found else ""


def lines_of(text: str) -> list[str]:
    """The entries of a list or a names file."""
    return [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("# ")]
