"""Command lines for untrusted code: limits, a bare environment, and bubblewrap."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sota_bench.core.context import Limits
from sota_bench.runs.commands import run_command
from sota_bench.runs.errors import StopError
from sota_bench.storage.registry import EMBEDDED
from sota_bench.storage.repositories import cache_folder

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
#: The rest of /etc may hold credentials, as pip.conf does.
_ETC = (
    *("alternatives", "ld.so.cache", "ssl/certs", "pki/tls/certs", "pki/ca-trust", "os-release"),
    *("passwd", "group", "hosts", "nsswitch.conf", "services", "protocols", "mime.types"),
)
#: What a program needs beside those to reach a server.
_ETC_ONLINE = ("resolv.conf", "host.conf", "gai.conf", "ssl/cert.pem", "ca-certificates")
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent")
_LARGEST_FILE = 256 << 20


@cache
def _trouble(bwrap: str | None) -> str:
    if bwrap is None:
        return "bubblewrap (bwrap) is not installed"
    trial = [bwrap, *_ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]
    done = run_command(trial, cwd=Path("/"), timeout=60)
    return f"bubblewrap does not work here ({done.complaint})" if done.status else ""


def require_bubblewrap(otherwise: str) -> None:
    if trouble := _trouble(shutil.which("bwrap")):
        raise StopError(f"{trouble}. Install it and allow user namespaces, or {otherwise}")


def require_sandbox(limits: Limits) -> None:
    if limits.sandbox:
        require_bubblewrap("pass --no-sandbox to run patched code with your own rights")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="sota-bench-")).resolve()
    try:
        (folder / "tmp").mkdir()
        yield folder
    finally:
        remove(folder)


def remove(folder: Path) -> None:
    """Patched code may leave folders unreadable, too deep for Python, or full of links."""
    command = ["sh", "-c", 'rm -rf "$0" || { chmod -R u+rwX "$0"; rm -rf "$0"; }', str(folder)]
    subprocess.run(command, stderr=subprocess.DEVNULL)


def python_folders(prefix: str) -> list[Path]:
    """Not the prefix itself, which may be a home folder or a project."""
    prefixes = {Path(prefix), Path(prefix).resolve()}
    names = ("bin", "include", "lib", "lib64", "pyvenv.cfg")
    return [each / name for each in prefixes for name in names]


def bare_environment(python: Path, scratch: Path, limits: Limits) -> dict[str, str]:
    temporary = "/tmp" if limits.sandbox else str(scratch / "tmp")
    return {
        "PATH": f"{python.parent}:/usr/local/bin:/usr/bin:/bin",
        "HOME": temporary,
        "TMPDIR": temporary,
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def limited(script: str, limits: Limits) -> str:
    """Afterwards, only the sandbox itself can write to standard error."""
    sizes = f"ulimit -c 0; ulimit -d {limits.memory_mb << 10}; ulimit -f {_LARGEST_FILE >> 9}"
    return f"exec 2>&1; {sizes}; {script}"


def blindfolded(command: str, private: Iterable[Path], limits: Limits) -> str:
    """A shell line for a trusted agent: it has the network and its keys, and not these folders."""
    if not limits.sandbox:
        return command
    require_sandbox(limits)
    folders = sorted({each.resolve() for each in private if each.is_dir()}, reverse=True)
    covers = [word for folder in folders for word in ("--tmpfs", str(folder))]
    apart = ["--unshare-pid", "--proc", "/proc", "--cap-drop", "ALL", "--die-with-parent"]
    return shlex.join(["bwrap", "--dev-bind", "/", "/", *apart, *covers, "/bin/sh", "-c", command])


def confined(
    script: str,
    limits: Limits,
    scratch: Path,
    *,
    cwd: Path,
    readable: Iterable[Path],
    writable: Mapping[Path, Path],
    hidden: Sequence[Path] = (),
) -> str:
    """A shell line that runs `script`. `writable` maps places in the sandbox to the host's."""
    shell = ["/bin/sh", "-c", limited(f"cd {shlex.quote(str(cwd))} && {script}", limits)]
    if not limits.sandbox:
        return shlex.join(shell)
    require_sandbox(limits)
    return shlex.join([*enclosure(scratch, readable, writable, hidden), *shell])


def enclosure(
    scratch: Path,
    readable: Iterable[Path],
    writable: Mapping[Path, Path],
    hidden: Sequence[Path],
    *,
    online: bool = False,
) -> list[str]:
    """The words that put a command into a sandbox.

    It starts empty. What is private is covered too, in case it lies in a visible folder.
    """
    etc = (Path("/etc", name) for name in (*_ETC, *_ETC_ONLINE * online))
    visible = {*map(Path, _SYSTEM), *etc, *readable}
    ours = (Path(__file__).parents[1], EMBEDDED, cache_folder())
    private = (*ours, *hidden, Path.cwd(), Path(os.path.expanduser("~")), scratch.parent)
    covered = {
        place / path.relative_to(place.resolve()): path.is_dir()
        for path in (each.resolve() for each in private if each.exists())
        for place in visible
        if place.resolve() in path.parents
    }
    folders = {place for place, is_folder in covered.items() if is_folder}
    mounts: dict[Path, tuple[str | Path, ...]] = {
        **dict.fromkeys(covered, ("--ro-bind", os.devnull)),
        **dict.fromkeys(folders, ("--tmpfs",)),
        **{place: ("--ro-bind-try", place) for place in visible},
        **{place: ("--bind", source) for place, source in writable.items()},
        Path("/tmp"): ("--bind", scratch / "tmp"),
        Path("/proc"): ("--proc",),
        Path("/dev"): ("--dev",),
        Path("/dev/shm"): ("--bind", scratch / "tmp"),
    }
    words = [str(word) for place in sorted(mounts) for word in (*mounts[place], place)]
    # These are held in memory, which no limit on a process would count.
    for place in (*(folders - visible), "/dev", "/"):
        words += ["--remount-ro", str(place)]
    return [str(shutil.which("bwrap")), *_ISOLATION, *["--share-net"] * online, *words]
