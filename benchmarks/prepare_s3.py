"""`prepare` against a serial reader, from an S3 endpoint that answers every request 20 ms late.

The endpoint is a few lines that serve a folder on loopback, since a full server on the same cores would be
what is measured. The serial reader only fetches, and is timed on a sample.
"""

import asyncio
import bisect
import multiprocessing
import os
import socket
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from benchmarks.prepare_data import build_source, parser_for, run_prepare
from yolov5_dist.storage import locate

LATENCY_SECONDS = 0.02
PAGE = 1000
SERIAL_SAMPLE = 100
DATE = "2020-01-01T00:00:00Z"


def list_page(folder: Path, keys: list[str], query: dict[str, str]) -> bytes:
    prefix = query.get("prefix", "")
    place, rows = int(query.get("continuation-token") or bisect.bisect_left(keys, prefix)), list[str]()
    while (more := place < len(keys) and keys[place].startswith(prefix)) and len(rows) < PAGE:
        key = keys[place]
        if "delimiter" in query and (slash := key.find("/", len(prefix))) > 0:
            rows.append(f"<CommonPrefixes><Prefix>{key[: slash + 1]}</Prefix></CommonPrefixes>")
            place = bisect.bisect_left(keys, key[:slash] + "0")  # "0" follows "/"
            continue
        facts = (
            f"<Size>{(folder / key).stat().st_size}</Size><ETag>1</ETag><LastModified>{DATE}</LastModified>"
        )
        rows.append(f"<Contents><Key>{key}</Key>{facts}</Contents>")
        place += 1
    end = f"<IsTruncated>{str(more).lower()}</IsTruncated>"
    end += f"<NextContinuationToken>{place}</NextContinuationToken>"
    return f"<ListBucketResult>{end}{''.join(rows)}</ListBucketResult>".encode()


def serve(folder: Path, listener: socket.socket) -> None:
    keys = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*"))

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            await reader.readuntil(b"\r\n\r\n")
            await asyncio.sleep(LATENCY_SECONDS)
            url = urlsplit(line.decode().split()[1])
            key = unquote(url.path).removeprefix("/photos").lstrip("/")
            body = (folder / key).read_bytes() if key else list_page(folder, keys, dict(parse_qsl(url.query)))
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    async def run() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(run())


def serial_rate() -> float:
    source = locate("s3://photos")
    (source / "JPEGImages/photo_0000000.jpg").read_bytes()
    start = time.perf_counter()
    for number in range(SERIAL_SAMPLE):
        (source / f"JPEGImages/photo_{number:07d}.jpg").read_bytes()
        (source / f"Annotations/photo_{number:07d}.xml").read_bytes()
    return SERIAL_SAMPLE / (time.perf_counter() - start)


def main() -> None:
    options = parser_for(__doc__).parse_args()
    source = build_source(options.photos, options.scratch, options.images)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        os.environ |= {
            "AWS_ACCESS_KEY_ID": "none",
            "AWS_SECRET_ACCESS_KEY": "none",
            "AWS_REGION": "us-east-1",
        }
        multiprocessing.Process(target=serve, args=(source, listener), daemon=True).start()
        serial = serial_rate()
        with tempfile.TemporaryDirectory(dir=options.scratch) as storage:
            result = run_prepare("s3://photos", Path(storage))
    assert result["images_read"] == options.images
    rate = options.images / result["seconds"]
    print(f"serial reader: {serial:.1f} images/s")
    print(f"prepare, {options.images:,} images: {result['seconds']:.1f} s, {rate:.0f} images/s")
    print(f"{rate / serial:.1f}× faster")


if __name__ == "__main__":
    main()
