"""A flaw that a scanner or a model reports, at a place."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

#: How tools and models spell the keys of a finding, once they have gone through `plain_keys`.
KEYS = {
    "path": ("path", "file", "filepath", "filename"),
    "line": ("line", "startline", "linestart", "linenumber"),
    "cwes": ("cweids", "cwes", "cwe", "cweid"),
}
_CWE = re.compile(r"(?<![a-z])cwe[-_ :/]?0*([1-9]\d{0,4})(?!\d)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Finding:
    """`path` starts at the tree's root and uses slashes. `severity` is a CVSS band."""

    path: str | None = None
    line: int | None = None
    rule: str = ""
    cwes: tuple[str, ...] = ()
    severity: str | None = None
    message: str = ""
    #: Set where an audit's finding gives a range, which then starts at `line`.
    end_line: int | None = None

    @property
    def middle(self) -> int | None:
        """Its line, or the one that stands for its range."""
        return self.line and (self.line + (self.end_line or self.line) + 1) // 2

    def to_dict(self) -> dict[str, Any]:
        names = (name for name in self.__slots__ if name != "end_line" or self.end_line)
        return {name: getattr(self, name) for name in names} | {"cwes": list(self.cwes)}


def cwe_ids(value: Any) -> tuple[str, ...]:
    """Every CWE that a text or a list names, as "CWE-79", once each and in order."""
    parts = value if isinstance(value, list | tuple) else [value]
    numbers = (number for part in parts if isinstance(part, str) for number in _CWE.findall(part))
    return tuple(dict.fromkeys(f"CWE-{number}" for number in numbers))


def field_cwes(value: Any) -> tuple[str, ...]:
    """In a field that holds nothing but CWEs, a bare number is one too."""
    parts = value if isinstance(value, list | tuple) else [value]
    return cwe_ids([f"CWE-{part}" if str(part).strip().isdecimal() else part for part in parts])


def plain_key(key: Any) -> str:
    """A key in lower case and without separators, so that `file_path` is `filePath`."""
    return str(key).lower().replace("_", "").replace("-", "")


def plain_keys(record: Mapping[Any, Any]) -> dict[str, Any]:
    """A record under its plain keys. Of two that become one, the first that is filled counts."""
    fields: dict[str, Any] = {}
    for key, value in record.items():
        name = plain_key(key)
        fields[name] = fields.get(name) or value
    return fields


def first_given(record: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The value of the first of these keys that is filled, or None."""
    return next(filter(None, map(record.get, keys)), None)


def as_line(value: Any) -> int | None:
    """A line number, which may be written as text, or None for anything else."""
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) < 10 else None


def finding_from(record: dict[str, Any]) -> Finding:
    """From `to_dict`'s keys, or `file` and `cwe`. What cannot be read is left empty."""
    path, severity = record.get("path") or record.get("file"), record.get("severity")
    return Finding(
        path.replace("\\", "/").removeprefix("./") if isinstance(path, str) else None,
        as_line(record.get("line")),
        str(record.get("rule") or ""),
        field_cwes(record.get("cwes") or record.get("cwe")),
        severity if isinstance(severity, str) else None,
        str(record.get("message") or ""),
    )
