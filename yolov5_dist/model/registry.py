"""Blocks of a user's own: registering them, and carrying their source to other processes."""

import ast
import hashlib
import importlib
import linecache
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

from yolov5_dist.errors import InputError

Widths = Literal["both", "input", "none"]
Factory = TypeVar("Factory", bound=Callable[..., Any])


@dataclass(frozen=True)
class Block:
    """How a yaml row becomes a call of `factory`; see `register_block`."""

    factory: Callable[..., Any]
    widths: Widths = "both"
    takes_repeats: bool = False
    output_width: Callable[..., int] | None = None


USER_BLOCKS: dict[str, Block] = {}


@overload
def register_block(factory: Factory, /, **options: Any) -> Factory: ...


@overload
def register_block(**options: Any) -> Callable[[Factory], Factory]: ...


def register_block(factory: Any = None, /, **options: Any) -> Any:
    """Let model yamls name a module class. Use it as a decorator, with or without options.

    widths: what the constructor gets before the row's arguments. "both" (the default): the input width and
        the row's first argument, scaled, which is the output width. "input": the input width. "none".
    takes_repeats: the row's scaled repeats follow the widths, instead of stacking copies.
    output_width: `(input width, *arguments) -> width`, where it is neither scaled nor the input's.

    The input width is a list where the row's `from` is.
    """
    if factory is None:
        return lambda decorated: register_block(decorated, **options)
    USER_BLOCKS[factory.__name__] = Block(factory, **options)
    return factory


def load_blocks(names: Sequence[str]) -> None:
    """Run Python files, or import modules, for the blocks they register."""
    for name in names:
        path = Path(name).expanduser()
        if (in_current_folder := Path(f"{name.replace('.', '/')}.py")).is_file():
            path = in_current_folder  # which is not on the search path of an installed command
        if path.suffix == ".py" and not path.is_file():
            raise InputError(f"The blocks file {name} does not exist. Check --blocks.")
        try:
            if path.is_file():
                install_blocks({path.name: path.read_text(encoding="utf-8-sig")})
            else:
                importlib.import_module(name)
        except Exception as error:
            raise InputError(f"Cannot load blocks from {name}: {type(error).__name__}: {error}") from error


def install_blocks(sources: Mapping[str, str]) -> None:
    """Run source texts, as `block_sources` gives them."""
    for file_name, text in sources.items():
        name = f"{__name__.partition('.')[0]}_blocks_{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = f"{name}/{file_name}"
        # Tracebacks, torch.export and `block_sources` all read the text through this cache.
        linecache.cache[module.__file__] = (len(text), None, text.splitlines(keepends=True), module.__file__)
        exec(compile(text, module.__file__, "exec"), module.__dict__)


@contextmanager
def borrowed_blocks(sources: Mapping[str, str]) -> Iterator[None]:
    """Another model's blocks, for building it. The caller's own of the same names come back afterwards."""
    own = dict(USER_BLOCKS)
    try:
        install_blocks(sources)
        yield
    finally:
        USER_BLOCKS.clear()
        USER_BLOCKS.update(own)


def block_sources() -> dict[str, str]:
    """File name and text of every module that defines a registered block."""
    sources: dict[str, str] = {}
    for name, block in USER_BLOCKS.items():
        module = sys.modules.get(block.factory.__module__)
        file = getattr(module, "__file__", None) or ""
        text = "".join(linecache.getlines(file))
        if module is None or not text or "<locals>" in block.factory.__qualname__:
            raise InputError(
                f"The block {name} cannot be sent to workers. Define it at the top level of a Python file."
            )
        if module.__name__ == "__main__":
            text = definitions_only(text)
        if text not in sources.values():
            file_name = Path(file).name
            sources[f"{len(sources)}_{file_name}" if file_name in sources else file_name] = text
    return sources


def definitions_only(script: str) -> str:
    """A script without its actions, so that a worker that wants its blocks does not start its training."""
    return "".join(f"{ast.unparse(node)}\n" for node in ast.parse(script).body if is_definition(node))


def is_definition(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func).endswith(register_block.__name__)
    if isinstance(node, ast.Assign):
        return not any(isinstance(part, ast.Call | ast.Name) for part in ast.walk(node.value))
    return isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef | ast.FunctionDef)
