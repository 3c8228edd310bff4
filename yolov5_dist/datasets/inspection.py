"""Decodes one image to prove it sound, and repairs or shrinks it where that is needed."""

import io
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import simplejpeg

from yolov5_dist import images
from yolov5_dist.boxes import Floats
from yolov5_dist.images import END_MARKER, Header, Pixels

BLOCK_ROWS = 16  # the height of a JPEG's usual coding unit
HASH_SIDE = 48  # decoding for the perceptual hash keeps at least this many pixels on the long side


class Inspection(NamedTuple):
    size: tuple[int, int] = (0, 0)  # upright, as in the source; zero if the image is unusable
    kept_size: tuple[int, int] = (0, 0)  # upright, as in the version
    orientation: int = 1
    intact_rows: int = 0  # of the image as stored, if it is truncated
    likeness: int = 0  # perceptual hash; zero for a featureless image
    notes: tuple[tuple[str, str], ...] = ()
    replacement: bytes | None = None  # what the version keeps, where that is not the file itself


def inspect(data: bytes, max_side: int | None) -> Inspection:
    try:
        return inspect_readable(data, images.read_header(data), max_side)
    except images.OversizedImageError as error:
        return refused("oversized-image", str(error))
    except images.TruncatedImageError as error:
        return refused("truncated-image", str(error))
    except images.UnreadableImageError as error:
        return refused("unreadable-image", str(error))


def refused(code: str, detail: str) -> Inspection:
    return Inspection(notes=((code, detail),))


def inspect_readable(data: bytes, header: Header, max_side: int | None) -> Inspection:
    notes = [] if header.plain else [("converted-image", "")]
    replacement, intact = None, 0
    if header.format == "JPEG" and header.plain:
        try:
            # Every coefficient is still decoded; only the work that cannot fail is skipped.
            preview = images.upright(images.decode_jpeg(data, header, HASH_SIDE, "GRAY"), header.orientation)
        except images.TruncatedImageError:
            preview, intact = salvage(data, header)
            replacement = encode(preview, lossless=False)
            notes.append(("repaired-truncation", f"{intact} of {header.stored_size[1]} rows are intact"))
    else:
        preview = images.decode(data)
    if header.format == "JPEG" and not intact and not ends_properly(data):
        replacement = data + END_MARKER
        notes.append(("missing-end-marker", ""))
    kept_size = header.size
    if max_side and max(header.size) > max_side:
        kept_size, replacement = shrink(replacement or data, header, max_side)
        notes.append(("shrunk-image", "from {}×{}".format(*header.size)))
    likeness = perceptual_hash(preview)
    return Inspection(header.size, kept_size, header.orientation, intact, likeness, tuple(notes), replacement)


def ends_properly(jpeg: bytes) -> bool:
    """Bytes may follow the end marker, such as a phone's video clip, so only the decoder can say no."""
    if jpeg.endswith(END_MARKER):
        return True
    try:
        simplejpeg.decode_jpeg(jpeg, "GRAY", min_width=1, min_height=1)
    except ValueError as warning:
        return "Premature end of JPEG file" not in str(warning)
    return True


def salvage(data: bytes, header: Header) -> tuple[Pixels, int]:
    """A truncated JPEG's upright pixels, and how many of its stored rows survive."""
    if not header.baseline:
        raise images.TruncatedImageError("the data of this progressive JPEG ends early")
    pixels = images.decode_leniently(data)
    # The unit in which the data ends is garbage, and it may be the last of the row above the grey.
    intact = (images.intact_rows(pixels) - 2) // BLOCK_ROWS * BLOCK_ROWS
    if intact <= 0:
        raise images.TruncatedImageError("the image data ends in its first rows")
    pixels[intact:] = 128
    return images.upright(pixels, header.orientation), intact


def shrink(data: bytes, header: Header, max_side: int) -> tuple[tuple[int, int], bytes]:
    import cv2

    width, height = (max(1, round(side * max_side / max(header.size))) for side in header.size)
    pixels = cv2.resize(
        images.decode(data, long_side=max_side), (width, height), interpolation=cv2.INTER_AREA
    )
    return (width, height), encode(pixels, lossless=header.format != "JPEG")


def encode(pixels: Pixels, *, lossless: bool, quality: int = 95) -> bytes:
    if not lossless:
        return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=quality))
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def perceptual_hash(pixels: Pixels) -> int:
    """The signs of the lowest cosine frequencies, which survive resizing and compression."""
    if np.atleast_3d(pixels).shape[2] == 1:
        grey = np.atleast_3d(pixels)[..., 0].astype(np.float32)
    else:
        step = max(1, min(pixels.shape[:2]) // 256)
        grey = pixels[step // 2 :: step, step // 2 :: step] @ np.array([0.299, 0.587, 0.114], np.float32)
    spectrum = (cosines(grey.shape[0]) @ grey @ cosines(grey.shape[1]).T).ravel()[1:]
    # The margin keeps rounding from deciding the bits of a plain or symmetric image.
    return int.from_bytes(np.packbits(spectrum > 0.01).tobytes())


@lru_cache(maxsize=512)
def cosines(length: int) -> Floats:
    angles = np.outer(np.arange(8), np.arange(length) + 0.5) * np.pi / length
    basis: Floats = (np.cos(angles) / length).astype(np.float32)
    return basis
