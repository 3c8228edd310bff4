"""A model yaml as checked data. Nothing in it is executed, and torch is not imported."""

import dataclasses
import os
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from yolov5_dist.errors import InputError, suggestion
from yolov5_dist.yaml_files import SingleKeyLoader

SHIPPED_MODELS = Path(__file__).parents[1] / "configs" / "models"
MAX_FILE_BYTES = 100_000
MAX_CLASSES = 100_000
MAX_LAYERS = 500
MAX_ANCHORS_PER_LEVEL = 32
MAX_ARGUMENTS = 64
MAX_NUMBER = 65_536

REQUIRED_KEYS = ("nc", "depth_multiple", "width_multiple", "anchors", "backbone", "head")
OPTIONAL_KEYS = ("base", "ch", "channel_multiple", "activation", "csp_activation")

Anchors = list[list[list[float]]]  # (levels, anchors a level, width and height) in pixels


@dataclass(frozen=True)
class LayerSpec:
    sources: tuple[int, ...]  # absolute layer numbers; -1 is the image
    takes_list: bool
    repeats: int
    module: str
    arguments: list[Any]


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    class_count: int
    depth_multiple: float
    width_multiple: float
    anchors: Anchors
    placeholder_anchors: bool  # the yaml gave only a count, so anchors must be fitted before training
    layers: tuple[LayerSpec, ...]
    backbone_length: int
    input_channels: int = 3
    channel_multiple: int = 8
    activation: str | None = None
    csp_activation: str | None = None
    origin: str = dataclasses.field(default="The model", compare=False, repr=False)  # for messages

    def with_classes(self, count: int) -> Self:
        count = whole_number(count, f"{self.origin}: the number of classes", MAX_CLASSES)
        return dataclasses.replace(self, class_count=count)

    def with_anchor_count(self, count: int) -> Self:
        anchors = placeholders(count, len(self.anchors), self.origin)
        return dataclasses.replace(self, anchors=anchors, placeholder_anchors=True)

    def with_anchors(self, anchors: Anchors) -> Self:
        return dataclasses.replace(self, anchors=anchors, placeholder_anchors=False)

    def flat_anchors(self) -> list[list[float]]:
        return [[side for anchor in level for side in anchor] for level in self.anchors]

    def as_document(self) -> dict[str, Any]:
        """The yaml's content, which `parse_spec` turns back into an equal spec."""
        rows = [layer_row(layer, number) for number, layer in enumerate(self.layers)]
        document = {
            "nc": self.class_count,
            "depth_multiple": self.depth_multiple,
            "width_multiple": self.width_multiple,
            "ch": self.input_channels,
            "channel_multiple": self.channel_multiple,
            "activation": self.activation,
            "csp_activation": self.csp_activation,
            "anchors": len(self.anchors[0]) if self.placeholder_anchors else self.flat_anchors(),
            "backbone": rows[: self.backbone_length],
            "head": rows[self.backbone_length :],
        }
        return {key: value for key, value in document.items() if value is not None}


def layer_row(layer: LayerSpec, number: int) -> list[Any]:
    sources = [-1 if source == number - 1 else source for source in layer.sources]
    return [sources if layer.takes_list else sources[0], layer.repeats, layer.module, layer.arguments]


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED_MODELS.glob("*.yaml"))


def load_spec(name_or_path: str | os.PathLike[str]) -> ModelSpec:
    """A yaml file, or a shipped model by name, with or without its suffix."""
    path, origin = Path(name_or_path).expanduser(), os.fspath(name_or_path)
    if not path.is_file():
        path = shipped_file(origin, f"The model yaml '{origin}' is no file and no shipped model.")
    return parse_spec(read_document(path), origin)


def shipped_file(name: str, problem: str) -> Path:
    stem, names = name.removesuffix(".yaml"), shipped_names()
    if stem not in names:
        raise InputError(f"{problem}{suggestion(Path(stem).name, names)} Shipped: {', '.join(names)}.")
    return SHIPPED_MODELS / f"{stem}.yaml"


def read_document(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES:,} bytes, too large for a model yaml.")
    try:
        with path.open("rb") as file:
            document = yaml.load(file, SingleKeyLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OSError) as error:
        raise InputError(f"{path} cannot be read as YAML: {' '.join(str(error).split())}") from None
    if isinstance(document, dict) and "base" in document:
        base = shipped_file(reprlib.repr(document["base"]).strip("'"), f"{path}: 'base' is no shipped model.")
        return read_document(base) | document
    return document


def parse_spec(document: Any, origin: str) -> ModelSpec:
    check_keys(document, origin)
    layers = parse_layers(document["backbone"], document["head"], origin)
    levels, anchors = len(layers[-1].sources), document["anchors"]
    only_counted = not isinstance(anchors, list)
    return ModelSpec(
        class_count=whole_number(document["nc"], f"{origin}: 'nc'", MAX_CLASSES),
        depth_multiple=positive_number(document["depth_multiple"], f"{origin}: 'depth_multiple'", 100),
        width_multiple=positive_number(document["width_multiple"], f"{origin}: 'width_multiple'", 100),
        anchors=(placeholders if only_counted else parse_anchors)(anchors, levels, origin),
        placeholder_anchors=only_counted,
        layers=layers,
        backbone_length=len(document["backbone"]),
        input_channels=whole_number(document.get("ch", 3), f"{origin}: 'ch'", 1024),
        channel_multiple=whole_number(
            document.get("channel_multiple") or 8, f"{origin}: 'channel_multiple'", 1024
        ),
        activation=optional_text(document.get("activation"), f"{origin}: 'activation'"),
        csp_activation=optional_text(document.get("csp_activation"), f"{origin}: 'csp_activation'"),
        origin=origin,
    )


def check_keys(document: Any, origin: str) -> None:
    if not isinstance(document, dict) or not {"backbone", "head"} & set(document):
        raise InputError(f"{origin} is not a model yaml, which has the keys {', '.join(REQUIRED_KEYS)}.")
    if "anchors" not in document and "scales" in document:
        raise InputError(f"{origin} is an anchor-free Ultralytics model. Use a YOLOv5 yaml with 'anchors'.")
    # Other keys are harmless, but a misspelt one would silently build another model.
    absent = [key for key in (*REQUIRED_KEYS, *OPTIONAL_KEYS) if key not in document]
    for key in document:
        if key not in (*REQUIRED_KEYS, *OPTIONAL_KEYS, "name") and (hint := suggestion(str(key), absent)):
            raise InputError(f"{origin}: unknown key '{key}'.{hint}")
    for key in REQUIRED_KEYS:
        if key not in document:
            raise InputError(f"{origin} lacks the key '{key}'. Add it.")


def positive_number(value: Any, what: str, limit: int) -> float:
    try:
        number = float(value)  # YAML leaves 5e-1 as text
    except (TypeError, ValueError, OverflowError):
        number = 0
    if isinstance(value, bool) or not 0 < number <= limit:
        raise InputError(f"{what} is {reprlib.repr(value)}. Give a number above 0 and at most {limit:,}.")
    return number


def whole_number(value: Any, what: str, limit: int) -> int:
    number = positive_number(value, what, limit)
    if not number.is_integer():
        raise InputError(f"{what} is {value}. Give a whole number.")
    return int(number)


def optional_text(value: Any, what: str) -> str | None:
    if value is not None and not isinstance(value, str):
        raise InputError(f"{what} is {reprlib.repr(value)}. Write it like nn.LeakyReLU(0.1).")
    return value


def placeholders(count: Any, levels: int, origin: str) -> Anchors:
    count = whole_number(count, f"{origin}: the count in 'anchors'", MAX_ANCHORS_PER_LEVEL)
    return [[[2.0 * index, 2.0 * index + 1] for index in range(count)] for _ in range(levels)]


def parse_anchors(rows: list[Any], levels: int, origin: str) -> Anchors:
    if len(rows) != levels:
        raise InputError(
            f"{origin}: 'anchors' has {len(rows)} rows, but Detect takes {levels} inputs. Give one for each."
        )
    lengths = {len(row) if isinstance(row, list) else 0 for row in rows}
    if len(lengths) > 1 or lengths.pop() not in range(2, 2 * MAX_ANCHORS_PER_LEVEL + 1, 2):
        raise InputError(
            f"{origin}: every row of 'anchors' must hold the same number of width, height pairs "
            f"(1 to {MAX_ANCHORS_PER_LEVEL}), like [10, 13, 16, 30, 33, 23]."
        )
    sides = [[positive_number(side, f"{origin}: an anchor side", MAX_NUMBER) for side in row] for row in rows]
    return [[row[index : index + 2] for index in range(0, len(row), 2)] for row in sides]


def parse_layers(backbone: Any, head: Any, origin: str) -> tuple[LayerSpec, ...]:
    if not isinstance(backbone, list) or not isinstance(head, list) or not head:
        raise InputError(f"{origin}: 'backbone' and 'head' must each be a list of layers.")
    rows = backbone + head
    if len(rows) > MAX_LAYERS:
        raise InputError(f"{origin} has {len(rows):,} layers. The limit is {MAX_LAYERS}.")
    layers = tuple(parse_layer(row, number, f"{origin}, layer {number}") for number, row in enumerate(rows))
    for number, layer in enumerate(layers):
        where = f"{origin}, layer {number}"
        if layer.module == "Segment":
            raise InputError(f"{where}: the Segment head is not supported. Use a model that ends in Detect.")
        if (layer.module == "Detect") != (number == len(layers) - 1):
            raise InputError(f"{where}: is {layer.module}, but the last layer, and only it, must be Detect.")
    return layers


def parse_layer(row: Any, number: int, where: str) -> LayerSpec:
    if not (isinstance(row, list) and len(row) == 4 and isinstance(row[2], str) and isinstance(row[3], list)):
        raise InputError(f"{where}: is {reprlib.repr(row)}. Write [from, repeats, module, [arguments]].")
    source, repeats, module, arguments = row
    takes_list = isinstance(source, list)
    sources = tuple(absolute_source(each, number, where) for each in (source if takes_list else [source]))
    if not 0 < len(sources) <= MAX_ARGUMENTS:
        raise InputError(f"{where}: 'from' must name 1 to {MAX_ARGUMENTS} layers.")
    check_arguments(arguments, where)
    if module == "Detect" and arguments != ["nc", "anchors"]:
        raise InputError(f"{where}: write Detect's arguments as [nc, anchors], and set those two keys.")
    return LayerSpec(sources, takes_list, whole_number(repeats, f"{where}: repeats", 100), module, arguments)


def absolute_source(source: Any, number: int, where: str) -> int:
    if type(source) is int and (source == -1 or -number <= source < number):
        return source if source >= 0 else number + source
    choices = f"-1 (the layer before) or an earlier layer, 0 to {number - 1}" if number else "-1, the image"
    raise InputError(f"{where}: 'from' is {reprlib.repr(source)}. It must be {choices}.")


def check_arguments(arguments: Iterable[Any], where: str) -> None:
    """Counts as it goes, since a few YAML aliases can stand for billions of values."""
    pending = list(arguments)
    for value in pending:
        if len(pending) > MAX_ARGUMENTS:
            raise InputError(f"{where}: has over {MAX_ARGUMENTS} argument values, the limit.")
        if isinstance(value, list | tuple):
            pending.extend(value)
        elif isinstance(value, int | float):
            if not abs(value) <= MAX_NUMBER:
                raise InputError(f"{where}: the argument {value} is past the limit of {MAX_NUMBER:,}.")
        elif not isinstance(value, str | None):
            raise InputError(f"{where}: the argument {reprlib.repr(value)} is no number, text or list.")
