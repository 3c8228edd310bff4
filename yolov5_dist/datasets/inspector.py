"""Runs `inspect` in a child process, so that a file that crashes a decoder costs only that file."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from yolov5_dist.datasets.inspection import Inspection, inspect, refused
from yolov5_dist.errors import UnavailableError

BATCH_BYTES = 2**19
SECONDS_AN_IMAGE = 30
OUT_OF_MEMORY = 75  # the child's exit status
COMMAND = [sys.executable, "-P", "-m", __name__]


class Inspector:
    def __init__(self) -> None:
        self.child: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        pipe, silence = subprocess.PIPE, subprocess.DEVNULL
        child = subprocess.Popen(
            COMMAND, stdin=pipe, stdout=pipe, stderr=silence, env=os.environ | environment
        )
        atexit.register(self.stop)
        widen(child.stdin)
        assert child.stdout
        if not child.stdout.read(1):
            raise UnavailableError(f"The image decoder does not start. See why with: {' '.join(COMMAND)}")
        return child

    def stop(self) -> None:
        """Closing its input is not enough, since a forked process may hold that open."""
        child, self.child = self.child, None
        atexit.unregister(self.stop)
        if child:
            with suppress(OSError), child:
                child.kill()

    def __call__(self, files: list[bytes], max_side: int | None) -> list[Inspection]:
        """Switching processes for every small image would cost a third as much as decoding it."""
        if not files:
            return []
        with suppress(ChildProcessError):
            return self.exchange(files, max_side)
        return [self.alone(data, max_side) for data in files]

    def alone(self, data: bytes, max_side: int | None) -> Inspection:
        try:
            return self.exchange([data], max_side)[0]
        except ChildProcessError as death:
            if death.args[0] in (-9, OUT_OF_MEMORY):
                raise MemoryError from None
            return refused("decoder-crash", f"the decoder crashed or hung (status {death})")

    def exchange(self, files: list[bytes], max_side: int | None) -> list[Inspection]:
        self.child = self.child or self.start()
        assert self.child.stdin and self.child.stdout
        try:
            pickle.dump((files, max_side), self.child.stdin)
            self.child.stdin.flush()
            return [Inspection(*fields) for fields in pickle.load(self.child.stdout)]
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self.child.wait()
            self.stop()
            raise ChildProcessError(status) from None


def widen(pipe: Any) -> None:
    """A batch then passes in one go. Only Linux can do this, and only within a quota."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, BATCH_BYTES * 2)


IDLE: list[Inspector] = []


@contextmanager
def inspector() -> Iterator[Inspector]:
    """A child takes longer to start than a small block takes to read, so it is kept for the next."""
    try:
        borrowed = IDLE.pop()
    except IndexError:
        borrowed = Inspector()
    try:
        yield borrowed
    except BaseException:
        borrowed.stop()
        raise
    IDLE.append(borrowed)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A native library may print.
    alarm = getattr(signal, "alarm", lambda seconds: None)  # Windows has none.
    replies.write(b"!")
    while True:
        replies.flush()
        try:
            files, max_side = pickle.load(sys.stdin.buffer)
            alarm(SECONDS_AN_IMAGE)
            pickle.dump([tuple(inspect(data, max_side)) for data in files], replies)
            alarm(0)
        except EOFError:
            return
        except MemoryError:
            sys.exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    serve()
