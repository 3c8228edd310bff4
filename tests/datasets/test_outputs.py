"""The report, the list of findings, the YOLO export and the page that documents them."""

import csv
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
import yaml

from tests.datasets.sources import BOX, boxes_of, photo, prepared, splits_of, voc, voc_files, write
from yolov5_dist import images
from yolov5_dist.datasets.export import check_target, export_yolo
from yolov5_dist.datasets.findings import KINDS
from yolov5_dist.errors import InputError
from yolov5_dist.storage import locate


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_names_stay_text(make):
    name = '=1+1"><img src=x>'
    boxes = [("&lt;script&gt;x&lt;/script&gt;", 1, 1, 99, 9), BOX]
    version = make(voc_files(range(4)) | {f"{name}.jpg": photo(0), f"{name}.xml": voc(*boxes)})
    page = Page(version.report.read_bytes().decode())
    assert not page.tags & {"script", "img", "link"}
    assert all(link.startswith(("#", "data:image/jpeg")) for link in page.links)
    assert sum(link.startswith("data:") for link in page.links) == 5 + 1 + 2
    assert all(
        text in page.text for text in ("<script>x</script>", f"{name}.xml", "duplicate-image", "Anchor ")
    )
    rows = list(
        csv.DictReader((version.folder / "findings.csv").read_bytes().decode("utf-8-sig").splitlines())
    )
    assert (rows[0]["code"], rows[0]["file"]) == ("clipped-box", f"'{name}.xml")


def test_an_export_reads_back_as_the_same_dataset(make, source, storage, tmp_path):
    files = voc_files(range(10)) | {
        "JPEGImages/1.jpg": photo(1, (64, 80), orientation=6),
        "JPEGImages/2.jpg": photo(2, kind="BMP"),
    }
    version = make(files | {"more/3.jpg": photo(30), "more/3.xml": voc(("no", 0, 0, 80, 64))})
    target = source / "yolo"
    export_yolo(version, locate(target))
    write(target, {"images/train/stale.jpg": photo(99)})
    check_target(locate(target), locate(source))
    export_yolo(version, locate(target))
    copy = prepared(target, storage).version
    assert (copy.classes, copy.splits, copy.findings) == (["cat", "no"], version.splits, {})
    assert sorted(boxes_of(copy).values()) == sorted(boxes_of(version).values())
    assert (target / "images" / splits_of(version)["JPEGImages/0.jpg"] / "0.jpg").read_bytes() == photo(0)
    assert images.read_header(next(target.glob("images/*/1.jpg")).read_bytes())[1:3] == ((80, 64), 1)
    assert yaml.safe_load((target / "data.yaml").read_bytes())["names"] == ["cat", "no"]
    assert make().id == version.id


def test_an_export_replaces_nothing_of_the_users(source, tmp_path):
    write(tmp_path, {"mine/labels/a.txt": "precious"})
    for target, message in (
        (tmp_path / "mine", "not empty"),
        (source, "holds the source"),
        (tmp_path, "holds the source"),
    ):
        with pytest.raises(InputError, match=message):
            check_target(locate(target), locate(source))


def test_every_finding_is_documented():
    page = (Path(__file__).parents[2] / "docs/findings.md").read_text(encoding="utf-8")
    rows = {row[0]: row[1:] for row in re.findall(r"(?m)^\| `([a-z-]+)` \| .* \| (.*) \| (.*) \|$", page)}
    assert rows == {code: (kind.action, kind.remedy) for code, kind in KINDS.items()}
