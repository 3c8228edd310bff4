"""The one image decoder."""

import io
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from yolov5_dist.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[Any]  # (height, width, 3) uint8 RGB
Encoded = bytes | memoryview

IMAGE_SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".gif",
        ".jfif",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".mpo",
        ".pgm",
        ".png",
        ".ppm",
        ".tif",
        ".tiff",
    }
    | {".webp"}
)
MAX_PIXELS = 200_000_000
# Pillow knows more, and some of those start other programs.
PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF", "GIF", "AVIF", "PPM")
ORIENTATION_TAG = 0x0112
SCAN = 0xDA
END_MARKER = b"\xff\xd9"
FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
SCAN_HEADER = re.compile(rb"\xff\xda\0[\x08-\x0e](?:\x01..|\x02.{4}|\x03.{6}|\x04.{8})(...)", re.DOTALL)
# Faults of cameras and editors that cost no pixels. Many bytes left over in a scan mean that the decoder
# lost its place, so those are not among them. Some subsampling is legal, but too unusual for TurboJPEG.
HARMLESS_WARNING = re.compile(
    r"\b\d\d? extraneous bytes before marker 0xd9|Invalid SOS parameters|Adobe color transform|subsampling"
)


class UnreadableImageError(InputError):
    """Says why the bytes are no usable image; the caller adds the file's name."""


class OversizedImageError(UnreadableImageError):
    pass


class TruncatedImageError(UnreadableImageError):
    pass


class Header(NamedTuple):
    format: str
    stored_size: tuple[int, int]  # width and height before EXIF rotation
    orientation: int  # EXIF's 1 to 8
    plain: bool  # 8-bit grey or colour without alpha, which every tool reads alike
    baseline: bool = False  # a JPEG that is coded from top to bottom in one pass

    @property
    def size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.orientation >= 5 else self.stored_size


def decode(data: Encoded, *, long_side: int | None = None) -> Pixels:
    """Upright 8-bit RGB. Given `long_side`, a large JPEG may come back smaller, but never below that."""
    header = read_header(data)
    if header.format == "JPEG" and header.plain:
        return upright(decode_jpeg(data, header, long_side), header.orientation)
    if header.format == "JPEG":
        # Pillow converts CMYK as viewers do, but does not notice lost pixels.
        decode_jpeg(data, header, 1, "CMYK")
        data = bytes(data) + END_MARKER
    with opened(data) as image:
        # Pillow turns a TIFF as it loads it.
        return upright(to_rgb(image), 1 if header.format == "TIFF" else header.orientation)


def upright_size(data: Encoded) -> tuple[int, int]:
    """The full width and height after EXIF rotation."""
    return read_header(data).size


def read_header(data: Encoded) -> Header:
    if not len(data):
        raise UnreadableImageError("the file is empty")
    header = jpeg_header(data) if data[:2] == b"\xff\xd8" else pillow_header(data)
    width, height = header.size
    if width * height > MAX_PIXELS:
        raise OversizedImageError(f"{width}×{height} pixels is over the limit of 200 megapixels")
    if not width * height:
        raise UnreadableImageError("the image has no pixels")
    return header


def upright(stored: Pixels, orientation: int) -> Pixels:
    if orientation == 1:
        return stored
    import cv2

    turned: Pixels = cv2.transpose(stored) if orientation >= 5 else stored
    axis = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return turned if axis is None else cv2.flip(turned, axis)


def segments(jpeg: Encoded) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment before the first scan, and last of all the rest."""
    end = 2
    while (segment := SEGMENT.search(jpeg, end)) and (marker := segment[1][0]) != SCAN:
        end = segment.end() + max(int.from_bytes(segment[2]) - 2, 0)
        yield marker, segment.start(), end
    yield SCAN, segment.start() if segment else end, len(jpeg)


def jpeg_header(data: Encoded) -> Header:
    """Opening the file with Pillow would cost as much as decoding a small one."""
    orientation, frame = None, None
    for marker, start, end in segments(data):
        if marker == 0xE1 and orientation is None and data[start + 4 : start + 8] == b"Exif":
            orientation = exif_orientation(bytes(data[start + 10 : end]))
        elif marker in FRAME_MARKERS and start + 10 <= len(data):
            frame = (marker, *struct.unpack_from(">HHB", data, start + 5))
    if frame is None:
        raise UnreadableImageError("the JPEG header is incomplete")
    marker, height, width, channels = frame
    return Header("JPEG", (width, height), orientation or 1, channels < 4, marker in (0xC0, 0xC1))


def exif_orientation(tiff: bytes) -> int:
    order = "<" if tiff[:2] == b"II" else ">"
    try:
        (start,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, start)
        for entry in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", tiff, entry)
            if tag == ORIENTATION_TAG:
                (value,) = struct.unpack_from(order + ("I" if kind == 4 else "H"), tiff, entry + 8)
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass  # Viewers show an image with broken EXIF as it is stored.
    return 1


def decode_jpeg(data: Encoded, header: Header, long_side: int | None, colours: str = "RGB") -> Pixels:
    """Pixels as they are stored. Raises where any were lost, which OpenCV and Pillow may not."""
    width, height = header.stored_size
    # libjpeg has other scales too, but only these are faster than the full size.
    divisor = next((n for n in (8, 4, 2) if long_side and max(width, height) >= n * long_side), 1)
    options = {"colorspace": colours, "min_width": -(-width // divisor), "min_height": -(-height // divisor)}
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, **options)
    except ValueError:
        pixels = decode_flawed_jpeg(without_clutter(data), header, options)
    return pixels


def without_clutter(jpeg: Encoded) -> bytes:
    """No metadata or padding, whose faults would hide those of the pixels, and an end marker for sure."""
    needed = (jpeg[start:end] for marker, start, end in segments(jpeg) if marker < 0xE0 or marker == 0xEE)
    return b"".join([jpeg[:2], *needed]).rstrip(b"\0") + END_MARKER


def decode_flawed_jpeg(data: bytes, header: Header, options: dict[str, Any]) -> Pixels:
    if not header.baseline and not has_every_scan(data):
        raise TruncatedImageError("the image data ends early")
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, **options)
    except ValueError as warning:
        cut_short = "premature end" in str(warning).lower()
        if not cut_short and not HARMLESS_WARNING.search(str(warning)):
            raise UnreadableImageError(f"the image data is damaged ({warning})") from None
        # Only the first warning is reported, so a harmless one may hide a loss.
        if cut_short or intact_rows(pixels := decode_leniently(data)) < len(pixels) - 1:
            raise TruncatedImageError("the image data ends early") from None
    return pixels


def has_every_scan(progressive: bytes) -> bool:
    """One that is cut between two scans decodes without a warning, only blurred."""
    finished: set[tuple[int, int]] = set()
    for scan in SCAN_HEADER.finditer(progressive):
        first, last, bits = scan[1]
        if not bits & 0xF:
            finished.update(product(scan[0][5:-3:2], range(first, last + 1)))
    return bool(finished) and len(finished) == 64 * len({component for component, _ in finished})


def decode_leniently(jpeg: bytes) -> Pixels:
    """Stored pixels at full size, grey where the data ran out."""
    with opened(without_clutter(jpeg)) as image:
        return to_rgb(image)


def intact_rows(pixels: Pixels) -> int:
    """How many rows lie above the grey with which libjpeg fills a baseline image that ends early."""
    return int(np.flatnonzero((pixels[:, -1] != 128).any(axis=-1)).max(initial=-1)) + 1


@contextmanager
def opened(data: Encoded) -> Iterator["Image"]:
    from PIL import Image, UnidentifiedImageError

    # Its warnings are about metadata, or about sizes that are refused here anyway.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        with Image.open(io.BytesIO(data), formats=PILLOW_FORMATS) as image:
            yield image
    except Image.DecompressionBombError:
        raise OversizedImageError("the image is over the limit of 200 megapixels") from None
    except UnidentifiedImageError:
        raise UnreadableImageError(what_it_is(bytes(data[:64]))) from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's plugins raise a dozen types for bad bytes.
        raise UnreadableImageError(f"the image data is damaged ({error})") from None


def what_it_is(start: bytes) -> str:
    if start[4:8] == b"ftyp":
        return "HEIC images and videos are not supported; convert it to JPEG"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    return "not an image in a supported format"


def pillow_header(data: Encoded) -> Header:
    from PIL.Image import Image

    with opened(data) as image:
        # PNG's own `getexif` would decode the whole image.
        value = Image.getexif(image).get(ORIENTATION_TAG)
        orientation = int(value) if value and value in range(1, 9) else 1
        turned = image.format == "TIFF" and orientation >= 5
        plain = image.mode in ("L", "RGB") and not image.has_transparency_data
        return Header(str(image.format), image.size[::-1] if turned else image.size, orientation, plain)


def to_rgb(image: "Image") -> Pixels:
    """Transparent parts become white, as labelling tools show them."""
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image))
        if image.mode != "F":
            values = values >> 8
        elif values.max() <= 1:
            values = values * 255
        return np.repeat(values.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
