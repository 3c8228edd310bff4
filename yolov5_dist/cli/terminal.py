"""What people see: lines, tables and progress bars."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import time
from collections.abc import Iterable, Sequence
from typing import Self

import rich.box
import rich.progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from yolov5_dist.progress import Progress

PROGRAM = "yolov5-dist"
LOG_INTERVAL_SECONDS = 30


class Terminal(Progress):
    """File and class names are never read as markup. In a log, a bar is a line every half minute."""

    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False)
        if not self.console.is_terminal:
            self.console.width = 200
        self.bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeRemainingColumn(),
            rich.progress.TextColumn("{task.fields[note]}", markup=False),
            console=self.console,
            transient=True,
            refresh_per_second=4,
        )
        self.tasks: dict[str, rich.progress.TaskID] = {}
        self.last_line = time.monotonic()

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self.bars.stop()

    def say(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)
        self.last_line = time.monotonic()

    def suggest(self, *arguments: str) -> None:
        """The next command to type."""
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        # `make demo` runs the command from a virtual environment that is not on the PATH.
        program = (
            PROGRAM if shutil.which(PROGRAM) else shutil.which(PROGRAM, path=sysconfig.get_path("scripts"))
        )
        self.say(f"Next: {join([program or PROGRAM, *arguments])}")

    def advance(self, label: str, done: float, total: float, note: str = "") -> None:
        if label not in self.tasks:
            self.tasks[label] = self.bars.add_task(label, note=note)
        self.bars.update(self.tasks[label], completed=done, total=total, note=note)
        if done >= total:
            self.bars.remove_task(self.tasks.pop(label))
        elif not self.console.is_terminal and time.monotonic() - self.last_line > LOG_INTERVAL_SECONDS:
            self.say(f"{label}: {done / total:.0%} {note}")

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Numbers are right-aligned, and floats get three decimals."""
        table = Table(box=rich.box.SIMPLE_HEAD)
        body = list(rows)
        for column, header in enumerate(headers):
            numeric = any(isinstance(row[column], int | float) for row in body)
            table.add_column(Text(header), justify="right" if numeric else "left", overflow="fold")
        for row in body:
            table.add_row(*(Text(cell_text(value)) for value in row))
        self.console.print(table)


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else str(value)
