"""What the readers of scanners' formats share: paths, lines, severities and errors."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sota_bench.cvss import severity_band
from sota_bench.findings import Finding, field_cwes
from sota_bench.source.paths import FILE_SCHEME, is_absolute

Json = dict[str, Any]

#: What reading a JSON value as another type, or a missing one, raises.
MISSHAPEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)

BANDS = {
    "critical": "critical",
    **dict.fromkeys(("high", "error"), "high"),
    **dict.fromkeys(("medium", "moderate", "warning"), "medium"),
    **dict.fromkeys(("low", "note", "info", "informational", "none"), "low"),
}
_DRIVE = re.compile(r"/?([a-z]:/.*)", re.IGNORECASE | re.DOTALL)


@dataclass
class Scan:
    """The active findings, and what else the scanner says."""

    findings: list[Finding] = field(default_factory=list)
    #: Each way in which it says that it failed.
    failures: list[str] = field(default_factory=list)
    #: The count and the first example of each kind of remark that `source.remarks` defines.
    remarks: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    #: What a scanner that calls a model says that it spent.
    usage: dict[str, Any] = field(default_factory=dict)
    #: The commits that it says it scanned.
    revisions: list[str] = field(default_factory=list)
    #: Each region of SARIF that quotes code, with its path.
    quoted: list[tuple[str, Any]] = field(default_factory=list)

    def to_dict(self) -> Json:
        """The scan as a journal stores it."""
        others = {"remarks": dict(+self.remarks), "examples": self.examples, "usage": self.usage}
        findings = [each.to_dict() for each in self.findings]
        return {"findings": findings} | {name: value for name, value in others.items() if value}

    def note(self, kind: str, example: str = "", count: int = 1) -> None:
        self.remarks[kind] += count
        if example:
            self.examples.setdefault(kind, example)

    def add_usage(self, usage: Any) -> None:
        """Add the usage that one of the log's runs reports."""
        for name, value in usage.items() if isinstance(usage, dict) else ():
            before = self.usage.get(name, 0)
            are_numbers = {type(before), type(value)} <= {int, float}
            self.usage[name] = before + value if are_numbers else value


def error_at(where: str, error: Exception) -> ValueError:
    if isinstance(error, ValueError):
        return ValueError(f"{where}: {error}")
    if isinstance(error, KeyError):
        return ValueError(f"{where}: {error!s:.80} is missing; check the scanner's output format")
    return ValueError(f"{where}: a value has the wrong type; check the scanner's output format")


@contextmanager
def in_part(where: str) -> Iterator[None]:
    """Turn a misshapen part of a scanner's output into an error that says where it is."""
    try:
        yield
    except MISSHAPEN as error:
        raise error_at(where, error) from None


def read_each(document: Json, key: str, noun: str, read: Callable[[Json], Finding | None]) -> Scan:
    """Read each record in the list under `key`. `read` returns None for a suppressed one."""
    if not isinstance(document.get(key), list):
        raise ValueError(f'this format needs a list under "{key}"')
    scan = Scan()
    for number, record in numbered(document[key]):
        with in_part(f"{noun} {number}"):
            if finding := read(record):
                scan.findings.append(finding)
            else:
                scan.note("suppressed")
    return scan


def text_of(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise ValueError(f"{name} must be text, not {value!r:.80}")


def list_of(name: str, value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if value is None:
        return []
    raise ValueError(f"{name} must be a list, not {value!r:.80}")


def items_of(name: str, value: Any) -> list[Any]:
    """A list without its nulls."""
    return [each for each in list_of(name, value) if each is not None]


def indexed(name: str, value: Any) -> list[Json]:
    """A list whose objects are referred to by index, so a null stays as an empty object."""
    return [{} if each is None else each for each in list_of(name, value)]


def numbered(items: list[Any]) -> Iterator[tuple[int, Any]]:
    """The items that are not null, each with its number in the file."""
    return ((number, each) for number, each in enumerate(items, 1) if each is not None)


def line_of(value: Any) -> int | None:
    """A line number, or None. Tools write 0 or -1 for a finding about a whole file."""
    if type(value) is int:
        return value if value > 0 else None
    if value is None or value == "":
        return None
    if number := re.fullmatch(r"\s*(-?\d{1,9})(?:\.0)?\s*", str(value)):
        return line_of(int(number[1]))
    raise ValueError(f"a line must be a whole number, not {value!r:.80}")


def band_of(value: Any) -> str | None:
    """The severity band of a word or of a score out of 10, or None for anything else."""
    return None if value is None else _band(str(value).lower().rstrip(". ").strip())


@lru_cache(256)
def _band(word: str) -> str | None:
    try:
        return BANDS.get(word) or BANDS[severity_band(float(word))]
    except ValueError:
        return None


def cwes_of(value: Any) -> tuple[str, ...]:
    """The CWEs in a field that holds nothing else. They are cached, since scans repeat them."""
    return _cwes(*map(str, value)) if isinstance(value, list) else _cwes(str(value))


@lru_cache(4096)
def _cwes(*texts: str) -> tuple[str, ...]:
    return field_cwes(texts)


def _slashed(path: str) -> str:
    path = path.replace("\\", "/")
    return drive[1] if (drive := _DRIVE.fullmatch(path)) else path


class TreePaths(dict[str, str]):
    """Look up a path or URI as a scanner wrote it, to get it from the root of the scanned tree.

    A path outside the tree stays absolute, so that it can match nothing inside.
    """

    def __init__(self, root: Path | None) -> None:
        self._roots: list[str] = []
        if root is not None:
            here = [os.path.abspath(root), os.path.realpath(root)]
            names = [str(root)] if _DRIVE.fullmatch(_slashed(str(root))) else here
            self._roots = [_slashed(name).rstrip("/") + "/" for name in names]

    def __missing__(self, written: str) -> str:
        path = FILE_SCHEME.sub("", written)
        # Not every tool encodes, and a file's own name can hold "%20".
        if "%" in path and not (self._roots and os.path.exists(self._joined(path))):
            path = unquote(path)
        path = _slashed(path)
        if "://" not in path:
            path = posixpath.normpath(path)
        if self._roots and (is_absolute(path) or path.startswith("../")):
            whole = posixpath.normpath(self._joined(path))
            path = self._inside(whole) or self._inside_by_link(whole) or path
        self[written] = path
        return path

    def _joined(self, path: str) -> str:
        return path if is_absolute(path) else self._roots[0] + path

    def _inside(self, path: str) -> str | None:
        for root in self._roots:
            start = f"{path}/"[: len(root)]
            if start == root or (_DRIVE.fullmatch(root) and start.lower() == root.lower()):
                return path[len(root) :] or "."
        return None

    def _inside_by_link(self, path: str) -> str | None:
        folder, name = posixpath.split(path)
        if not (folder.startswith("/") and os.path.isdir(folder)):
            return None
        return self._inside(f"{_slashed(os.path.realpath(folder))}/{name}")
