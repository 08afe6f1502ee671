"""What the readers of scanners' formats share: JSON objects, paths, lines and severities."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from sota_bench.cvss import severity_band
from sota_bench.findings import Finding
from sota_bench.source.paths import FILE_SCHEME, is_absolute
from sota_bench.storage.files import StrPath

_BANDS = {
    "critical": "critical",
    **dict.fromkeys(("high", "error"), "high"),
    **dict.fromkeys(("medium", "moderate", "warning"), "medium"),
    **dict.fromkeys(("low", "note", "info", "informational", "none"), "low"),
}
_DRIVE = re.compile(r"/?([a-z]:/.*)", re.IGNORECASE | re.DOTALL)


class Json(dict[str, Any]):
    """An object in a scanner's output. Its methods read a null or absent value as an empty one."""

    __slots__ = ()

    def at(self, key: str) -> "Json":
        return self.get(key) or EMPTY

    def text(self, key: str) -> str:
        if (value := self.get(key)) is not None and not isinstance(value, str):
            raise ValueError(f"{key} must be text, not {value!r:.80}")
        return value or ""

    def each(self, key: str) -> list[Any]:
        """A list without its nulls."""
        return [item for item in self.indexed(key) if item is not EMPTY]

    def indexed(self, key: str) -> list[Any]:
        """A list in which a null stays as `EMPTY`, so that the other items keep their indices."""
        if (value := self.get(key)) is not None and not isinstance(value, list):
            raise ValueError(f"{key} must be a list, not {value!r:.80}")
        return [EMPTY if item is None else item for item in value or ()]


EMPTY = Json()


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

    def to_dict(self) -> dict[str, Any]:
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


@contextmanager
def in_part(where: str) -> Iterator[None]:
    """Turn a misshapen part of a scanner's output into an error that says where it is."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        is_missing = isinstance(error, KeyError)
        fault = f"{error!s:.80} is missing" if is_missing else "a value has the wrong type"
        raise ValueError(f"{where}: {fault}; check the scanner's output format") from None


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
    if value is None:
        return None
    word = str(value).lower().rstrip(". ").strip()
    try:
        return _BANDS.get(word) or _BANDS[severity_band(float(word))]
    except ValueError:
        return None


def _slashed(path: str) -> str:
    path = path.replace("\\", "/")
    return drive[1] if (drive := _DRIVE.fullmatch(path)) else path


class TreePaths(dict[str, str]):
    """Look up a path or URI as a scanner wrote it, to get it from the root of the scanned tree.

    A path outside the tree stays absolute, so that it can match nothing inside.
    """

    def __init__(self, root: StrPath | None) -> None:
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
            folder, name = posixpath.split(whole := posixpath.normpath(self._joined(path)))
            real = os.path.realpath(folder) if os.path.isdir(folder) else folder
            path = self._inside(whole) or self._inside(f"{real}/{name}") or path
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
