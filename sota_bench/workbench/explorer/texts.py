"""Texts on their way into a page: shortened, without this machine's paths, and stored once."""

import json
import re
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sota_bench.storage.repositories import cache_folder

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_FOLDERS = re.compile(r"(?<![\w.:/…-])(?:file://)?(?:(?:/[\w.@+-]+)+/|[A-Za-z]:(?:\\[\w.@+-]+)+\\)")


def script_json(value: Any) -> str:
    """JSON that cannot end the script element which holds it."""
    return _encode(value).replace("<", "\\u003c")


def shortened(text: str, most: int) -> str:
    """Keep a long text's start and its end, which often has the verdict."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def without_folders(text: str) -> str:
    """Cut every absolute path to its last name. It is for errors, which may name any file."""
    return _FOLDERS.sub("…/", text)


def _any_of(folders: Iterable[Path]) -> str:
    names = {form for each in folders for form in (str(each), json.dumps(str(each))[1:-1])}
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"


class Paths:
    """Replaces this machine's folders by "…". Other paths, such as /etc/passwd, are content."""

    def __init__(self, own: Iterable[Path]) -> None:
        temporary = Path(tempfile.gettempdir())
        folders = [*own, Path.home(), cache_folder(), Path(__file__).parents[3]]
        folders += [Path(sys.prefix), Path(sysconfig.get_path("stdlib")), temporary]
        forms = {form for each in folders for form in (each.absolute(), each.resolve())}
        deep = _any_of(each for each in forms if len(each.parts) > 2)
        scratch = re.escape(str(temporary / "sota-bench-")) + r"\w+"
        top = _any_of(each for each in forms - {temporary, Path("/usr")} if len(each.parts) == 2)
        self._deep = re.compile(rf"(?:{scratch}|{deep})(?![\w-])")
        self._top = re.compile(rf"(?:(?<![\w.…-])|(?<=\\n))(?:{top})(?![\w-])")

    def hidden_in_data(self, text: str) -> str:
        """Code and labels speak of folders such as /app and /root for reasons of their own."""
        return self._deep.sub("…", text)

    def hidden_in(self, text: str) -> str:
        return self._top.sub("…", self.hidden_in_data(text))


class Pool:
    """Values that a page stores once, and names by their index. `size` is that of their JSON."""

    def __init__(self, paths: Paths) -> None:
        self.paths, self.size = paths, 0
        self.values: list[Any] = [None]  # the script would read the index 0 as none
        self._indices, self._files = dict[str, int](), dict[str, int]()

    def add(self, value: Any) -> int:
        if (encoded := script_json(value)) not in self._indices:
            self._indices[encoded] = len(self.values)
            self.values.append(value)
            self.size += len(encoded) + 1
        return self._indices[encoded]

    def add_text(self, text: str, most: int = sys.maxsize) -> int:
        """Add what a system wrote."""
        return self.add(shortened(self.paths.hidden_in(text), most))

    def add_code(self, text: str) -> int:
        """Add a file. One that many rows share is cleaned and encoded only once."""
        if text not in self._files:
            self._files[text] = self.add(self.paths.hidden_in_data(text))
        return self._files[text]
