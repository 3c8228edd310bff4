"""Command-line flags, derived from a settings class."""

import argparse
import dataclasses
import types
import typing
from collections.abc import Sequence
from typing import Any, NoReturn

from yolov5_dist.errors import InputError, suggestion
from yolov5_dist.settings import fields_of

TRUTH_WORDS = ("true", "false", "yes", "no", "on", "off", "1", "0")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


class Pairs(argparse.Action):
    """Collects `old=new` words into a mapping."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        if not all("=" in value for value in values):
            parser.error(f"{option_string} takes KEY=VALUE pairs")
        earlier = getattr(namespace, self.dest, {})
        setattr(namespace, self.dest, earlier | dict(value.split("=", 1) for value in values))


def read_flags(kind: type, arguments: Sequence[str], command: str, summary: str) -> dict[str, Any]:
    """The values that were typed, still as text; defaults are left to the settings class."""
    parser = Parser(
        f"yolov5-dist {command}", description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
    )
    for field in fields_of(kind).values():
        add_flag(parser, field)
    parser.add_argument("--json", action="store_true", help="Print the result as one JSON object")
    namespace, unknown = parser.parse_known_args(arguments)
    if unknown:
        raise InputError(f"{not_understood(unknown[0], kind)} See {parser.prog} --help.")
    return with_positional(vars(namespace), kind)


def not_understood(word: str, kind: type) -> str:
    if not word.startswith("-"):
        return f"'{word}' is one value too many. Put a flag before it, or quote a value that has spaces."
    flag = word.partition("=")[0]
    # The dashes that all flags share would make any two look alike.
    known = [spelling.lstrip("-") for field in fields_of(kind).values() for spelling in spellings(field)]
    return f"Unknown flag '{flag}'.{suggestion(flag.lstrip('-'), known, prefix='--')}"


def with_positional(values: dict[str, Any], kind: type) -> dict[str, Any]:
    """In `--dry-run flow.yaml`, the word is not the switch's value."""
    fields = fields_of(kind)
    vacant = [name for name, field in fields.items() if field.metadata["positional"] and name not in values]
    for name, value in values.items():
        is_switch = name in fields and plain_type(fields[name]) is bool
        if vacant and is_switch and str(value).lower() not in TRUTH_WORDS:
            return values | {name: True, vacant[0]: value}
    return values


def spellings(field: dataclasses.Field[Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name in (field.name, *field.metadata["aliases"])]


def described(field: dataclasses.Field[Any]) -> str:
    text: str = field.metadata["description"]
    if choices := typing.get_origin(plain_type(field)) is typing.Literal and plain_type(field).__args__:
        text += f": {', '.join(map(str, choices))}"
    if field.default in (dataclasses.MISSING, None, (), "") or field.default is False:
        return text
    default = " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    return f"{text} (default: {default})"


def plain_type(field: dataclasses.Field[Any]) -> Any:
    """The field's type without `| None`."""
    is_union = typing.get_origin(field.type) in (typing.Union, types.UnionType)
    return typing.get_args(field.type)[0] if is_union else field.type


def add_flag(parser: Parser, field: dataclasses.Field[Any]) -> None:
    kind = typing.get_origin(plain_type(field)) or plain_type(field)
    options: dict[str, Any] = {"help": described(field).replace("%", "%%")}
    if field.metadata["positional"]:
        parser.add_argument(field.name, nargs="?", metavar=field.name.upper(), **options)
        return
    if kind is bool:
        # An optional value lets a flag undo a workflow's setting: `--cos-lr false`.
        options |= {"nargs": "?", "const": True, "metavar": "BOOL"}
    elif field.metadata["bare"]:
        options |= {"nargs": "?", "const": field.metadata["bare"]}
    elif kind is dict:
        options |= {"nargs": "+", "action": Pairs, "metavar": "KEY=VALUE"}
    elif kind is tuple:
        options |= {"nargs": "+", "action": "extend"}
    parser.add_argument(*spellings(field), dest=field.name, **options)
