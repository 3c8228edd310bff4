"""`prepare` against a bare process pool, against its own rerun, and against a source a tenth the size.

The pool only reads, hashes, decodes, parses and copies. `prepare` is timed as a whole process, with Ray's
start. It decodes JPEGs at reduced scale; `--pool-decode reduced` lets the pool do the same.
"""

import hashlib
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import simplejpeg

from benchmarks.prepare_data import build_source, parser_for, run_prepare

CHUNK = 512
DECODES = {"full": {}, "reduced": {"colorspace": "GRAY", "min_width": 1, "min_height": 1}}


def bare_chunk(names: list[str], source: Path, target: Path, decode: str) -> int:
    boxes = 0
    with (target / names[0]).open("wb") as copy:
        for name in names:
            data = (source / "JPEGImages" / name).read_bytes()
            hashlib.sha256(data).digest()
            simplejpeg.decode_jpeg(data, **DECODES[decode])
            root = ElementTree.fromstring((source / "Annotations" / f"{name[:-4]}.xml").read_bytes())
            boxes += len([[float(e.text or 0) for e in box] for box in root.iterfind("object/bndbox")])
            copy.write(data)
    return boxes


def bare_pool(source: Path, target: Path, decode: str) -> tuple[float, int]:
    start = time.perf_counter()
    names = sorted(path.name for path in (source / "JPEGImages").iterdir())
    chunks = [names[first : first + CHUNK] for first in range(0, len(names), CHUNK)]
    with ProcessPoolExecutor() as pool:
        boxes = sum(pool.map(partial(bare_chunk, source=source, target=target, decode=decode), chunks))
    return time.perf_counter() - start, boxes


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--pool-decode", nargs="*", choices=DECODES, default=list(DECODES))
    parser.add_argument("--no-scaling", action="store_true", help="skip the smaller source")
    options = parser.parse_args()
    count = options.images
    source = build_source(options.photos, options.scratch, count)
    os.sync()
    with tempfile.TemporaryDirectory(dir=options.scratch) as storage:
        first, again = run_prepare(source, Path(storage)), run_prepare(source, Path(storage))
    assert (first["images_read"], again["images_read"], again["version"]) == (count, 0, first["version"])
    print(f"prepare, {count:,} images: {first['seconds']:.1f} s, {count / first['seconds']:,.0f} images/s")
    print(
        f"unchanged rerun: {again['seconds']:.2f} s, {again['seconds'] / first['seconds']:.1%} of the first"
    )
    for decode in options.pool_decode:
        with tempfile.TemporaryDirectory(dir=options.scratch) as target:
            seconds, boxes = bare_pool(source, Path(target), decode)
        assert boxes == sum(split["boxes"] for split in first["splits"].values())
        print(
            f"bare pool, {decode} decode: {seconds:.1f} s; prepare runs at {seconds / first['seconds']:.0%}"
        )
    if not options.no_scaling:
        with tempfile.TemporaryDirectory(dir=options.scratch) as storage:
            small = run_prepare(build_source(options.photos, options.scratch, count // 10), Path(storage))
        growth = (first["peak_bytes"] - small["peak_bytes"]) / (count - count // 10)
        print(f"ten times the images: {first['seconds'] / small['seconds']:.1f} times the time")
        print(f"driver's peak memory: {first['peak_bytes'] / 1e6:.0f} MB, growing by {growth:.0f} B an image")


if __name__ == "__main__":
    main()
