"""Running another program so that it, and all that it starts, ends when it should."""

import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import psutil

from sota_bench.runs.errors import StopError, killing
from sota_bench.runs.keys import note_environment, note_settings, redacted

MOST_OUTPUT = 1 << 30
_ERROR_TAIL, _POLL_SECONDS = 4000, 0.05
_CHUNK, _MOST_KEPT, _LONGEST_KEY = 1 << 20, 16 << 20, 1 << 14


@dataclass(frozen=True)
class Finished:
    status: int
    #: Empty if it was given to `follow`.
    output: bytes
    #: The end of standard error.
    errors: str
    seconds: float
    timed_out: bool

    @property
    def exit_summary(self) -> str:
        """How it ended, for a message."""
        if self.timed_out:
            return f"timed out after {self.seconds:.0f} s"
        return f"exit status {self.status}: {self.errors.strip()[-500:]}".removesuffix(": ")


class Recent:
    """The last 16 MiB of what a program has written."""

    def __init__(self) -> None:
        self.data, self._is_cut = bytearray(), False

    def add(self, data: bytes) -> None:
        self.data += data
        if len(self.data) > _MOST_KEPT:
            del self.data[:-_MOST_KEPT]
            self._is_cut = True

    def text(self) -> str:
        """With keys redacted. One that the cut went through is dropped with the first lines."""
        text = redacted(self.data.decode(errors="replace"))
        return f"[The start is left out.]\n{text[_LONGEST_KEY:]}" if self._is_cut else text


class _Tail:
    """Reads what another process adds to an open file, without moving that one's position."""

    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor, self._position = file.fileno(), 0

    @property
    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def chunks(self) -> Iterator[bytes]:
        for start in range(self._position, end := min(self.size, MOST_OUTPUT), _CHUNK):
            self._position = min(start + _CHUNK, end)
            yield os.pread(self._descriptor, self._position - start, start)


def _kill(process: subprocess.Popen[bytes]) -> None:
    strays = []
    if process.returncode is None:
        with suppress(psutil.Error):  # these may have left the process group
            strays = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    for stray in strays:
        with suppress(psutil.Error):
            stray.kill()


def run_command(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    follow: Callable[[bytes, bytes], bool] | None = None,
    descriptors: Sequence[int] = (),
) -> Finished:
    """A text is run by the shell, a list as it is. `env` is the whole environment.

    `follow` is given what is new on standard output and error, all the while and once at the end.
    When it returns false, the program is killed. Keys are redacted in the result. The program
    inherits the open `descriptors`.
    """
    note_environment()
    if isinstance(command, str):
        note_settings(command)
    start, timed_out = time.monotonic(), False
    # Files, since a child left in the background would hold a pipe open.
    with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=env,
            stdin=given,
            stdout=out,
            stderr=err,
            start_new_session=True,
            pass_fds=descriptors,
        )
        tails = _Tail(out), _Tail(err)

        def may_go_on() -> bool:
            if follow is None:
                return True
            for added in zip_longest(tails[0].chunks(), tails[1].chunks(), fillvalue=b""):
                follow(*added)
            return follow(b"", b"")

        # Waiting with a time-out would poll, and notice the end late.
        (waiter := threading.Thread(target=process.wait, daemon=True)).start()
        try:
            waiter.join(_POLL_SECONDS)
            while waiter.is_alive() and may_go_on():
                if killing().is_set():
                    raise StopError("the run is ending")
                if sum(each.size for each in tails) > MOST_OUTPUT:
                    raise ValueError(f"the command wrote more than {MOST_OUTPUT >> 30} GiB")
                if timed_out := time.monotonic() - start > (timeout or math.inf):
                    break
                waiter.join(_POLL_SECONDS)
        finally:
            _kill(process)
            process.wait()
            may_go_on()
        out.seek(0)
        # Enough is read for a key that lies across the start of the tail to be whole.
        err.seek(max(err.seek(0, os.SEEK_END) - _ERROR_TAIL * 256, 0))
        errors = redacted(err.read())[-_ERROR_TAIL:].decode(errors="replace")
        output, seconds = b"" if follow else redacted(out.read()), time.monotonic() - start
        return Finished(process.returncode, output, errors, seconds, timed_out)
