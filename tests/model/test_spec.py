import contextlib
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.model.small import small_document
from yolov5_dist.errors import InputError
from yolov5_dist.model.catalogue import BUILT_IN_BLOCKS
from yolov5_dist.model.network import Network
from yolov5_dist.model.spec import load_spec, parse_spec


def with_row(row, number=3):
    document = small_document()
    document["backbone"][number] = row
    return document


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([-1, 1, "C3ghost", [16]], "unknown module. Did you mean 'C3Ghost'"),
        ([-1, 1, "nn.Linear", [16]], "unknown module"),
        ([-1, 1, "__import__('os')", []], "unknown module"),
        ([3, 1, "Conv", [16]], "'from' is 3.*0 to 2"),
        ([-9, 1, "Conv", [16]], "'from' is -9"),
        (["x", 1, "Conv", [16]], "'from' is 'x'"),
        ([[1, 2], 1, "Conv", [16]], "'from' must be one layer"),
        ([-1, 1, "Concat", [1]], "'from' must be a list"),
        ([[1, 2], 1, "Concat", [1]], "sizes do not meet.*layer 1 is 128×128, layer 2 is 64×64"),
        ([-1, 1, "GhostBottleneck", [32]], "channels or sizes do not meet.*16 channels"),
        ([-1, 1, "Conv", [16, 3, 1, "None", 5]], "divisible by groups"),
        ([-1, 1, "Conv", []], "number of output channels"),
        ([-1, 1, "Conv", [-16]], "-16 channels"),
        ([-1, 1, "C3", [16, True, 1, 0.5, 9]], "positional arguments"),
        ([-1, 1, "Conv"], r"Write \[from, repeats"),
        ([-1, 0, "Conv", [16]], "repeats is 0"),
        ([-1, 10**9, "C3", [16]], "at most 100"),
        ([-1, 1, "Conv", [10**12]], "limit of 65,536"),
        ([-1, 1, "Conv", [60_000, 999]], "limit of 1,000,000,000 parameters"),
        ([-1, 1, "nn.Upsample", ["None", 4096]], "limit of 1,024 values"),
        ([-1, 1, "Conv", [16, 1, 1, "None", 1, 1, "nn.ReLU(open('x', 'w'))"]], "only plain values"),
        ([-1, 1, "Segment", ["nc", "anchors", 32, 256]], "Segment head is not supported"),
        ([[2], 1, "Detect", ["nc", "anchors"]], "only it, must be Detect"),
    ],
)
def test_a_wrong_row_is_named_with_its_cause(row, message):
    with pytest.raises(InputError, match=f"mine.yaml, layer 3.*{message}"):
        Network(parse_spec(with_row(row), "mine.yaml"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nc": 0}, "'nc' is 0"),
        ({"nc": 2.5}, "whole number"),
        ({"nc": 10**9}, "at most 100,000"),
        ({"width_multiple": "0,5"}, "'width_multiple' is '0,5'"),
        ({"anchors": [[1, 2]]}, "1 rows, but Detect takes 2"),
        ({"anchors": [[1, 2, 3], [1, 2, 3]]}, "width, height pairs"),
        ({"anchors": [[1, 2], [1, -2]]}, "anchor side is -2"),
        ({"activaton": "nn.ReLU()"}, "Did you mean 'activation'"),
        ({"activation": "os.system('true')"}, "'os.system' is not allowed"),
        ({"head": [[[3, 4], 1, "Detect", [80, "anchors"]]]}, r"\[nc, anchors\]"),
        ({"backbone": [[-1, 1, "Conv", [8, 3, 2, 0]]] * 5}, "layer 5.*stride must be a power of two"),
        ({"backbone": [[-1, 100, "C3", [8]]] * 11}, "limit of 1,000 blocks"),
    ],
)
def test_a_wrong_key_is_named_with_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        Network(parse_spec(small_document(**changes), "mine.yaml"))


VALUES = st.recursive(
    st.integers(-3, 9)
    | st.sampled_from([16, 0.5, True, None, "None", "nearest", "nc", "(3, 5)", "nn.ReLU()"]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@given(st.sampled_from(sorted(BUILT_IN_BLOCKS)), st.integers(1, 3), st.lists(VALUES, max_size=4))
@pytest.mark.filterwarnings("ignore:Initializing zero-element")
def test_any_row_builds_or_gets_a_message(module, repeats, arguments):
    with contextlib.suppress(InputError):
        assert Network(parse_spec(with_row([-1, repeats, module, arguments]), "mine.yaml")).strides


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    path = tmp_path / "модель.yml"
    text = "# größe\n" + yaml.safe_dump(small_document(width_multiple="1e0"))
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert load_spec(path) == parse_spec(small_document(), "other")


def test_a_file_may_start_from_a_shipped_model(tmp_path):
    (tmp_path / "mine.yaml").write_text("base: yolov5n.yaml\nnc: 3\n", encoding="utf-8")
    assert load_spec(tmp_path / "mine.yaml") == load_spec("yolov5n").with_classes(3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a model yaml"),
        ("train: images\nnames: [a]", "not a model yaml"),
        ("nc: [", "cannot be read as YAML"),
        ("nc: !!python/object/apply:os.getcwd []", "cannot be read as YAML"),
        ("base: yolov5n\nnc: 3\nnc: 4", "'nc' is given twice"),
        ("base: yolov5q", "Did you mean"),
        ("nc: 1\nscales: {}\nbackbone: []\nhead: []", "anchor-free"),
        ("#" * 200_000, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_files_that_are_no_model(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load_spec(tmp_path / "mine.yaml")


def test_aliases_cannot_stand_for_billions_of_arguments():
    nested = [1] * 9
    for _ in range(12):
        nested = [nested] * 9
    with pytest.raises(InputError, match="over 64 argument values"):
        parse_spec(with_row([-1, 1, "SPP", [16, nested]]), "mine.yaml")


@pytest.mark.parametrize("spec", [load_spec("yolov5m6"), load_spec("yolov5n").with_anchor_count(4)])
def test_a_spec_survives_its_document(spec):
    assert parse_spec(spec.as_document(), "copy") == spec


def test_reading_a_spec_needs_no_torch():
    code = "import sys, yolov5_dist.model.spec as s; s.load_spec('yolov5s'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
