import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.datasets.sources import encoded, photo, pixels
from yolov5_dist import images


def difference(one, other):
    assert one.shape == other.shape and one.dtype == np.uint8
    return np.abs(one.astype(int) - other).mean()


def test_real_files_agree_with_pillow(shared):
    folder = shared / "data/formats"
    paths = [p for name in ("pillow", "exif-orientation", "labelimg") for p in (folder / name).rglob("*.*")]
    assert len(paths) > 60
    paths.remove(folder / "pillow/ultrahdr.jpg")
    with pytest.raises(images.TruncatedImageError):  # It is all metadata.
        images.decode((folder / "pillow/ultrahdr.jpg").read_bytes())
    for path in paths:
        data = path.read_bytes()
        decoded = images.decode(memoryview(data))
        assert images.upright_size(data) == decoded.shape[1::-1], path
        assert decoded.flags.c_contiguous and decoded.flags.writeable
        with Image.open(path) as image:
            reference = ImageOps.exif_transpose(image)
        if not reference.mode.startswith("I"):
            rgba = np.array(reference.convert("RGBA"), float)
            assert difference(decoded, 255 - (255 - rgba[..., :3]) * rgba[..., 3:] / 255) < 1, path


def test_sixteen_bits_and_alpha():
    grey = pixels(0)[..., 0]
    for kind in ("PNG", "TIFF"):
        assert (images.decode(encoded(grey.astype(np.uint16) * 257, kind)) == grey[..., None]).all()
    ink = np.array([[[0, 0, 0, 255], [0, 0, 0, 0]]], np.uint8)
    assert images.decode(encoded(ink, "PNG")).tolist() == [[[0, 0, 0], [255, 255, 255]]]


@pytest.mark.parametrize(
    ("long_side", "width"), [(None, 1001), (2000, 1001), (501, 1001), (500, 501), (100, 126)]
)
def test_large_jpegs_are_reduced_but_never_below_the_long_side(long_side, width):
    assert images.decode(photo(0, (1001, 700)), long_side=long_side).shape[1] == width
    assert images.decode(photo(0, (1001, 700), orientation=6), long_side=long_side).shape[0] == width


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_harmless_flaws_pass_and_lost_pixels_do_not(mode, progressive):
    buffer = io.BytesIO()
    Image.fromarray(pixels(0, (320, 240))).convert(mode).save(buffer, "JPEG", progressive=progressive)
    data = buffer.getvalue()
    padded = data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    for flawed in (data[:-2], data + b"junk", data[:-2] + bytes(9) + data[-2:], padded):
        assert (images.decode(flawed) == images.decode(data)).all()
    cuts = [
        data[: len(data) * 3 // 4],
        data[: len(data) * 3 // 4] + b"\xff\xd9",
        padded[: len(data) * 3 // 4],
    ]
    for cut in [*cuts, data[: data.rindex(b"\xff\xda")]]:
        with pytest.raises(images.UnreadableImageError):
            images.decode(cut)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"<html>", "not an image"),
        (b"\0\0\0\x18ftypheic", "HEIC"),
        (b"P5 15000 14000 255\n", "200 megapixels"),
    ],
)
def test_refusals_say_why(data, message):
    with pytest.raises(images.UnreadableImageError, match=message):
        images.decode(data)


SAMPLES = [photo(0, (24, 16), kind=kind, orientation=6) for kind in ("JPEG", "PNG", "WEBP")]


@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.binary(max_size=3), st.integers(0, 3))
def test_damaged_bytes_give_pixels_or_a_refusal(sample, share, piece, length):
    start = int(share * len(sample))
    data = sample[:start] + piece + sample[start + length :]
    with suppress(images.UnreadableImageError):
        assert images.decode(data).shape == (*images.upright_size(data)[::-1], 3)
