"""The entry point: picks a command, runs it, and turns its outcome into output and an exit status.

A command is a module of this package with `SETTINGS`, its settings class, and
`execute(settings, terminal)`, which returns what `--json` prints. It imports anything heavy inside `execute`.
One that takes settings from more than its flags also has `build_settings(values)`.
"""

import functools
import gc
import importlib
import io
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from yolov5_dist import __version__
from yolov5_dist.environment import collect_garbage_rarely
from yolov5_dist.errors import InputError, UnavailableError, suggestion

COMMANDS = {
    "run": "Prepare, train, register, and promote the model if it passes the gate",
    "prepare": "Validate, repair and split a dataset into a dataset version",
    "train": "Train a model, preparing the data if needed",
    "val": "Score a model on a dataset",
    "detect": "Find objects in images, videos and streams",
    "predict": "Batch inference on Ray Data, to Parquet",
    "export": "Write a checked ONNX or torch.export file",
    "model": "Show a model's layers, parameters and GFLOPs",
    "submit": "Send a run to a Ray cluster as a job",
    "promote": "Make a version the champion by hand",
    "rollback": "Give the champion alias back to the previous champion",
    "prune": "Delete the shards and checkpoints that nothing needs",
    "doctor": "Check versions, devices, the cluster, and access to data, storage and MLflow",
    "demo": "Draw a small dataset and take it to a registered model",
}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    collect_garbage_rarely()
    status = exit_status(sys.argv[1:])
    gc.freeze()  # or the exit would search everything once more
    sys.exit(status)


def exit_status(arguments: Sequence[str]) -> int:
    try:
        dispatch(arguments)
    except (InputError, UnavailableError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 1
    return 0


def dispatch(arguments: Sequence[str]) -> None:
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help"):
        print(overview())
    elif name == "--version":
        print(__version__)
    elif name in COMMANDS:
        run_command(name, arguments[1:])
    else:
        raise InputError(f"Unknown command '{name}'.{suggestion(name, COMMANDS)} See yolov5-dist --help.")


def overview() -> str:
    rows = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    return f"usage: yolov5-dist COMMAND [flags]\n\n{rows}\n\nyolov5-dist COMMAND --help lists its flags."


def run_command(name: str, arguments: Sequence[str]) -> None:
    from yolov5_dist.cli.flags import read_flags

    command = importlib.import_module(f"yolov5_dist.cli.{name}")
    values = read_flags(command.SETTINGS, arguments, name, COMMANDS[name])
    as_json = values.pop("json", False)

    from yolov5_dist.cli.terminal import Terminal
    from yolov5_dist.settings import parse

    settings = getattr(command, "build_settings", functools.partial(parse, command.SETTINGS))(values)
    with output_on_stderr() if as_json else nullcontext(), Terminal() as terminal:
        result = command.execute(settings, terminal)
    if as_json:
        print(json.dumps(result, allow_nan=False))


@contextmanager
def output_on_stderr() -> Iterator[None]:
    """Moves the descriptor, so that native libraries and child processes cannot spoil the JSON either."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
