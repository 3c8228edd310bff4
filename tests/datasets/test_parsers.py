import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.datasets.sources import coco, voc
from yolov5_dist.boxes import CROWD, DIFFICULT
from yolov5_dist.datasets import geometry
from yolov5_dist.datasets.annotation import Annotation, AnnotationError, Shape
from yolov5_dist.datasets.formats.coco import COCO
from yolov5_dist.datasets.formats.cvat import CVAT
from yolov5_dist.datasets.formats.voc import VOC
from yolov5_dist.datasets.formats.yolo import YOLO

XML = voc(("黒猫", 10, 12, 40, 36), ("dog", 1, 2, 3.5, 4))
ROWS = "0 0.5 0.5 0.25 0.5\n1 0.25 0.25 0.5 0.25\n"
CVAT_XML = """<annotations><version>1.1</version><image name="a.jpg" width="80" height="64">
<box label="a" xtl="10" ytl="20" xbr="50" ybr="30" rotation="90"/>
<ellipse label="a" cx="9" cy="9" rx="4" ry="2"/>
<polygon label="a" points="1,2;9,4;6,5"><attribute name="difficult">true</attribute></polygon>
<mask label="a" left="1" top="2" width="3" height="4" rle="12"/><tag label="day"/></image></annotations>"""


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{XML}'


@pytest.mark.parametrize(
    "data",
    [
        *(XML.encode(encoding) for encoding in ("gbk", "utf-16", "utf-8-sig")),
        declared("GB2312").encode("gbk"),
        declared("Shift_JIS").encode("shift_jis"),
        declared("utf-8").encode("gbk"),
        declared("utf-8").encode("utf-16"),
        declared("GBK").encode(),
        b"\r\n  " + declared("utf-8").encode(),
        XML.replace("<filename>", "<path>R&D\x08</path><filename>").encode(),
        XML.encode() + b"\0\0tation>",
        XML.replace("<annotation>", '<annotation xmlns="x" verified="yes">')
        .replace("dog", "\n dog ")
        .encode(),
        XML.replace("3.5", "3,5").replace("bndbox", "BndBox").encode(),
        XML.replace(
            "</name>", "</name><part><name>ear</name><bndbox><xmin>1</xmin></bndbox></part>"
        ).encode(),
    ],
)
def test_xml_as_tools_save_it(data):
    assert VOC.parse(data).shapes == [Shape("黒猫", 10, 12, 40, 36), Shape("dog", 1, 2, 3.5, 4)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (XML[: XML.index("</object>") + 9], "cut short"),
        (XML + XML, "malformed"),
        ("", "malformed"),
        (XML.replace("3.5", "1,234"), "xmax is '1,234'"),
        (XML.replace("3.5", "NaN"), "xmax is 'NaN'"),
        (XML.replace("<ymin>2</ymin>", ""), "ymin is missing"),
        (XML.replace("dog", ""), "no <name>"),
        ("<html/>", "root element"),
        ('<!DOCTYPE a [<!ENTITY x "y">]>' + XML, "entities"),
    ],
)
def test_xml_that_may_have_lost_an_object_is_refused(text, cause):
    with pytest.raises(AnnotationError, match=cause):
        VOC.parse(text.encode())


def test_voc_polygons_and_rotated_boxes_are_enclosed():
    text = """<annotation><object><name>a</name><difficult>1</difficult>
    <polygon><x1>5</x1><y1>1</y1><x2>9</x2><y2>4</y2><x3>2</x3><y3>8</y3></polygon></object>
    <object><name>b</name><robndbox><cx>20</cx><cy>20</cy><w>10</w><h>4</h><angle>1.5707963</angle></robndbox>
    </object></annotation>"""
    polygon, rotated = VOC.parse(text.encode()).shapes
    assert polygon == Shape("a", 2, 1, 9, 8, DIFFICULT)
    assert rotated[1:5] == pytest.approx((18, 15, 22, 25))


@pytest.mark.parametrize(
    "data",
    [
        *(ROWS.replace(" ", separator).encode() for separator in ("\t", ",", ", ", ";", "  ", "\u00a0")),
        *(ROWS.replace("\n", end).encode() for end in ("\r\n", "\r", " \n\n")),
        *(ROWS.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
        ROWS.replace(".", ",").encode(),
        ROWS.replace("0 0.5 ", "0.0 5e-1 ").encode(),
        b"# class x y w h\n0 0.375 0.25 0.625 0.25 0.5 0.75\n1 0.25 0.25 0.5 0.25",
    ],
)
def test_yolo_rows_as_people_save_them(data):
    assert YOLO.parse(data).shapes == [
        Shape(" 0", 0.375, 0.25, 0.625, 0.75),
        Shape(" 1", 0, 0.125, 0.5, 0.375),
    ]


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("0 40 32 20 32", "pixel-coordinates"),
        ("0.5 0.5 0.5 0.1 0.1", "unknown-class"),
        ("-1 0.5 0.5 0.1 0.1", "unknown-class"),
        ("0 0.5 0.5 0.1", "unreadable-annotation"),
        ("0 0.5 0.5 0.1 0.1 0.9", "unreadable-annotation"),
        ("0 nan 0.5 0.1 0.1", "unreadable-annotation"),
        ("\0\0\0\0", "unreadable-annotation"),
    ],
)
def test_bad_yolo_rows_name_their_line(row, code):
    with pytest.raises(AnnotationError, match="line 3") as refusal:
        YOLO.parse((ROWS + row).encode())
    assert refusal.value.code == code


def test_coco_crowds_polygons_and_loose_ids():
    text = coco(
        ["a.jpg"], iscrowd=1, bbox=[], segmentation=[[1, 2, 5, 2, 3, 7]], category_id="2", image_id=0.0
    )
    assert COCO.collect(text.encode("utf-16")).records[0].annotation.shapes == [
        Shape("dog", 1, 2, 5, 7, CROWD)
    ]
    assert COCO.collect(coco(["a.jpg"], category_id=9).encode()).records[0].annotation.code == "unknown-class"


def test_roboflows_parent_category_is_no_class():
    document = json.loads(coco(["a.jpg"]))
    document["categories"] = [
        {"id": 1, "name": "cat", "supercategory": "pets"},
        {"id": 0, "name": "pets", "supercategory": "none"},
    ]
    assert COCO.collect(json.dumps(document).encode()).names == ["cat"]


def test_cvat_shapes():
    annotation = CVAT.collect(CVAT_XML.encode()).records[0].annotation
    expected = [(25, 5, 35, 45, 0), (5, 7, 13, 11, 0), (1, 2, 9, 5, DIFFICULT), (1, 2, 4, 6, 0)]
    assert [shape[1:] for shape in annotation.shapes] == [pytest.approx(shape) for shape in expected]
    assert annotation.notes.keys() == {"enclosed-shape", "skipped-shape"}


def check_placed(annotation, size=(80, 64), orientation=1):
    if isinstance(annotation, AnnotationError):
        return
    with suppress(AnnotationError):
        shapes, notes = geometry.place(annotation, size, orientation)
        dropped = sum(code in ("empty-box", "duplicate-box") for code, _ in notes)
        assert len(shapes) + dropped == len(annotation.shapes)
        assert all(0 <= s.x1 < s.x2 <= size[0] and 0 <= s.y1 < s.y2 <= size[1] for s in shapes)


PIECES = st.sampled_from(
    [b"", b"-", b"e999", b"nan", b"<", b"&", b'"', b",", b"\n", b"null", b"[]", b"{}", b"\xff"]
)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), PIECES | st.binary(max_size=4)), max_size=3)


@pytest.mark.parametrize(("kind", "text"), [(VOC, XML), (YOLO, ROWS), (COCO, coco(["a"])), (CVAT, CVAT_XML)])
@given(edits=EDITS)
def test_a_damaged_file_gives_boxes_or_a_finding(kind, text, edits):
    data = text.encode()
    for share, length, piece in edits:
        start = int(share * len(data))
        data = data[:start] + piece + data[start + length :]
    with suppress(AnnotationError):
        for annotation in (
            [kind.parse(data)] if kind.parse else [r.annotation for r in kind.collect(data).records]
        ):
            check_placed(annotation)


VALUES = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=6)


@given(st.data())
def test_any_value_in_coco_gives_boxes_or_a_finding(data):
    document = json.loads(coco(["a"], segmentation=[], attributes={}))
    entry = data.draw(st.sampled_from([document, *(rows[0] for rows in document.values())]))
    entry[data.draw(st.sampled_from(sorted(entry)))] = data.draw(VALUES)
    with suppress(AnnotationError):
        for record in COCO.collect(json.dumps(document).encode()).records:
            check_placed(record.annotation)


COORDINATES = st.floats(-300, 300) | st.floats(-1e8, 1e8)
SIZES = st.tuples(st.integers(1, 200), st.integers(1, 200))


@given(
    st.lists(st.tuples(*[COORDINATES] * 4)),
    SIZES,
    st.sampled_from([0, 0.5, 1, 3]),
    st.booleans(),
    st.integers(1, 8),
)
def test_placed_boxes_lie_inside_their_image(boxes, size, scale, swap, orientation):
    annotation = Annotation([Shape("a", *box) for box in boxes])
    annotation.set_size(*[side * scale for side in (size[::-1] if swap else size)])
    check_placed(annotation, size, orientation)
