"""NMS as ONNX operators, with an output of fixed width that is padded with zeros."""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from yolov5_dist.inference.nms import Selection

# Written out, because a traced NMS has shapes that depend on the data, which exporters handle badly.
GRAPH = """
<ir_version: {ir_version}, opset_import: ["" : {opset}]>
nms ({input_type}[batch, anchors, fields] rows) => (float[batch, detections, 6] output0) {{
    decoded = Cast <to = 1> (rows)
    centres = Slice (decoded, zero, two, two)
    sizes = Slice (decoded, two, four, two)
    objectness = Slice (decoded, four, five, two)
    probabilities = Slice (decoded, five, end, two)
    half_sizes = Mul (sizes, half)
    low = Sub (centres, half_sizes)
    high = Add (centres, half_sizes)
    boxes = Concat <axis = 2> (low, high)

    all_scores = Mul (probabilities, objectness)
    scores, classes = TopK <axis = 2> (all_scores, one)
    class_values = Cast <to = 1> (classes)
    is_best = Equal (classes, class_numbers)
    eligible = And (is_best, wanted)
    eligible_scores = Where (eligible, scores, nothing)
    {grouping}
    by_group = Transpose <perm = [0, 2, 1]> (group_scores)
    kept = NonMaxSuppression (boxes, by_group, max_det, iou, conf)

    places = Gather <axis = 1> (kept, image_and_row)
    table = Concat <axis = 2> (boxes, scores, class_values)
    kept_rows = GatherND (table, places)
    shape = Shape (table)
    blank = Expand (nothing, shape)
    survivors = ScatterND (blank, places, kept_rows)
    survivor_scores = Gather <axis = 2> (survivors, score_column)
    row_count = Gather (shape, one)
    count = Min (row_count, max_det)
    best_scores, best = TopK <axis = 1> (survivor_scores, count)
    best_shape = Shape (best)
    column_shape = Concat <axis = 0> (best_shape, one)
    best_column = Reshape (best, column_shape)
    output0 = GatherND <batch_dims = 1> (survivors, best_column)
}}
"""
BY_CLASS = "group_scores = Identity (eligible_scores)"
AS_ONE_GROUP = "group_scores, unused = TopK <axis = 2> (eligible_scores, one)"


def nms_model(selection: Selection, class_count: int, like: onnx.ModelProto) -> onnx.ModelProto:
    """From decoded `rows`, as the model `like` gives them, to `output0`."""
    is_half = like.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    model = onnx.parser.parse_model(
        GRAPH.format(
            ir_version=like.ir_version,
            opset=next(entry.version for entry in like.opset_import if not entry.domain),
            input_type="float16" if is_half else "float",
            grouping=AS_ONE_GROUP if selection.agnostic else BY_CLASS,
        )
    )
    numbers = np.arange(class_count, dtype=np.int64)
    integers = {"zero": [0], "one": [1], "two": [2], "four": [4], "five": [5], "end": [5 + class_count]}
    integers |= {"max_det": [selection.max_det], "image_and_row": [0, 2]}
    floats = {"half": 0.5, "nothing": 0, "iou": [selection.iou], "conf": [selection.conf]}
    constants: dict[str, Any] = {
        **{name: np.array(value, np.int64) for name, value in integers.items()},
        **{name: np.array(value, np.float32) for name, value in floats.items()},
        "score_column": np.array(4, np.int64),
        "class_numbers": numbers,
        "wanted": np.isin(numbers, numbers if selection.classes is None else selection.classes),
    }
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    return model
