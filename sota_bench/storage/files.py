"""Reading and writing files the same way everywhere."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

StrPath = str | os.PathLike[str]
#: In bytes. docs/formats.md states these.
MOST_DATA, MOST_SETTINGS = 2 << 30, 64 << 20


def refuse_large(size: int, most: int) -> None:
    if size > most:
        raise ValueError(f"{size / 2**20:,.0f} MiB is past the limit of {most >> 20:,} MiB")


@contextmanager
def reading(path: StrPath, most: int = MOST_DATA) -> Iterator[TextIO]:
    """Open a user's text file, and add its name to any complaint about its content."""
    try:
        refuse_large(os.stat(path).st_size, most)
        with open(path, encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to read") from None
    except ValueError as error:
        raise ValueError(f"{error} (in {path})") from None


def parse_json(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno - 1, text.rstrip().count("\n"))
        raise ValueError(f"line {line}: not valid JSON: {error.msg}") from None


def json_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Each value of a JSONL file with its line number."""
    for number, line in enumerate(lines, 1):
        try:
            yield number, from_json(line)
        except ValueError:  # the slower parser words the error, and takes half a surrogate pair
            if line.strip():
                yield number, parse_json(line, number)


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, sort_keys=True, allow_nan=False) + "\n"


def jsonl_text(values: Iterable[Any]) -> str:
    encode = json.JSONEncoder(allow_nan=False).encode  # `dumps` would make one for each line
    return "".join(encode(value) + "\n" for value in values)


def write_atomically(path: StrPath, text: str | bytes, *, replace: bool = True) -> None:
    """Leave the old file or the whole new one, wherever a crash falls."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(draft, "xb") as file:
            file.write(text.encode(errors="surrogateescape") if isinstance(text, str) else text)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            os.replace(draft, path)
        else:
            os.link(draft, path)  # fails if another writer got there first
    finally:
        draft.unlink(missing_ok=True)


def append_atomically(path: Path, lines: str) -> None:
    before = path.read_text(encoding="utf-8").rstrip("\n") + "\n" if path.exists() else ""
    write_atomically(path, before + lines)


def add_to_gitignore(folder: Path, *patterns: str) -> None:
    """They go before the user's own lines, which therefore have the last word."""
    file = folder / ".gitignore"
    before = file.read_text("utf-8-sig", "surrogateescape") if file.exists() else ""
    if not set(patterns) <= set(before.splitlines()):
        write_atomically(file, "\n".join([*patterns, before]))


def ignore_in_git(folder: Path) -> None:
    """Make a folder, if need be, that other users cannot enter. git adds nothing from it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    add_to_gitignore(folder, "*")
