"""Declaring and checking settings.

A setting is a field of a frozen, keyword-only dataclass. Flags, workflow keys and the reference page all
derive from it. Modules that declare settings import nothing heavy, so that `--help` stays quick.
"""

import dataclasses
import os
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from yolov5_dist.errors import InputError, suggestion

Settings = TypeVar("Settings")


def setting(
    default: Any = dataclasses.MISSING,
    *,
    help: str,
    aliases: tuple[str, ...] = (),
    positional: bool = False,
    is_path: bool = False,
    bare: str | None = None,
    **bounds: float,
) -> Any:
    """Declare a setting. `bounds` are `gt`, `ge`, `lt` and `le`.

    In a workflow file, a setting marked `is_path` resolves against the file. `bare` is the value of a flag
    that is typed without one.
    """
    metadata = {
        "description": help,
        "aliases": aliases,
        "positional": positional,
        "is_path": is_path,
        "bare": bare,
    }
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata | bounds)
    return dataclasses.field(default=default, metadata=metadata | bounds)


def fields_of(kind: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind)}


def canonical(kind: type, values: Mapping[Any, Any], where: str = "") -> dict[str, Any]:
    """`values` under their field names: `batch-size` and the alias `batch` both give `batch_size`."""
    names = {
        spelling.replace("-", "_"): name
        for name, field in fields_of(kind).items()
        for spelling in (name, *field.metadata.get("aliases", ()))
    }
    result = {}
    for key, value in values.items():
        name = names.get(str(key).replace("-", "_"))
        if name is None:
            raise InputError(f"{where}Unknown setting '{key}'.{suggestion(str(key), names)}")
        if name in result:
            raise InputError(f"{where}Setting '{name}' is given twice. Keep one.")
        result[name] = plain(value, typing.get_origin(fields_of(kind)[name].type) is tuple)
    return result


def plain(value: Any, is_list: bool) -> Any:
    """Paths become text, and one value stands for a list of one: `freeze: 10`."""
    if isinstance(value, list | tuple):
        return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    return [value] if is_list and isinstance(value, str | int) and value != "" else value


def parse(kind: type[Settings], values: Mapping[Any, Any], where: str = "") -> Settings:
    """Build checked settings from flags, a file's keys or keyword arguments. `where` prefixes messages."""
    import pydantic

    config = pydantic.ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    # pydantic takes no config for a bare dataclass, but hands it down from a container.
    adapter = pydantic.TypeAdapter(list[kind], config=config)  # type: ignore[valid-type]
    try:
        return adapter.validate_python([canonical(kind, values, where)])[0]
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][1])
        if first["type"] == "missing":
            raise InputError(f"{where}'{name}' is required: give --{name.replace('_', '-')}.") from None
        raise InputError(f"{where}Setting '{name}' is {first['input']!r}. {first['msg']}.") from None


def narrow(settings: Any, kind: type[Settings]) -> Settings:
    """The part of a command's settings that belongs to `kind`, one of the classes it inherits from."""
    return kind(**{name: getattr(settings, name) for name in fields_of(kind)})
