"""What passed between a system and its model: its prompts, and the calls or sessions."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sota_bench.storage.layout import transcripts_folder
from sota_bench.workbench.explorer.texts import shortened

_CALL = re.compile(rb'\{"(?:call|prompt)_for": ?("[^"]*")')
#: Where the events of Claude Code and Codex keep what was said and done.
_SAID = {"text", "content", "result", "message", "command", "file_path", "path", "pattern"}
_SAID |= {"aggregated_output"}
_MOST_STEPS = 24
_LONGEST_PROMPT, _LONGEST_CALL, _LONGEST_EVENT, _LONGEST_SESSION = 3000, 2500, 400, 6000
_BYTES_AT_EACH_END = 40_000


def _said_in(event: Any, key: str = "") -> Iterator[str]:
    if isinstance(event, dict):
        if event.get("type") == "tool_use":
            yield f"[{event.get('name')}]"
        for name, value in event.items():
            yield from _said_in(value, name) if name != "tool_use_result" else ()
    elif isinstance(event, list):
        for value in event:
            yield from _said_in(value, key)
    elif isinstance(event, str) and key in _SAID and event.strip():
        yield f"$ {event}" if key == "command" else event


def _readable(line: str) -> str:
    """A program's event as its words. Any other line stays as it is."""
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(line), dict) and "type" in event:
            return shortened(" ".join(_said_in(event)), _LONGEST_EVENT)
    return line


def _session(file: Path) -> str:
    try:
        with file.open("rb") as log:
            parts = [log.read(2 * _BYTES_AT_EACH_END)]
            if log.read(1):
                log.seek(-_BYTES_AT_EACH_END, 2)
                start, end = parts[0][:_BYTES_AT_EACH_END], log.read()
                # Half an event is no JSON, so the cuts are at the ends of lines.
                parts = [start.rsplit(b"\n", 1)[0], "[…]".encode(), end.split(b"\n", 1)[-1]]
    except OSError:
        return "Its transcript is no longer in the folder of the journal."
    lines = b"\n".join(parts).decode(errors="replace").split("\n")
    return shortened("\n".join(filter(None, map(_readable, lines))), _LONGEST_SESSION)


class Transcripts:
    """Those of one run. Only the lines for the `wanted` targets are parsed, and only when asked."""

    def __init__(self, journal: Path, wanted: Collection[str]) -> None:
        self._folder = transcripts_folder(journal)
        self._lines = defaultdict[bytes, list[bytes]](list)
        keys = {json.dumps(name).encode() for name in wanted}
        with suppress(FileNotFoundError), journal.open("rb") as file:
            for line in file:
                if (call := _CALL.match(line)) and call[1] in keys and line.endswith(b"\n"):
                    self._lines[call[1]].append(line)

    def of(self, target_id: str, *, replies: bool) -> list[tuple[str, str]]:
        """A heading and a text for each prompt, call or session. Of many, the first and the last.

        Without `replies` it is only the first prompt, since a later one may quote the model.
        """
        lines = self._lines.get(json.dumps(target_id).encode(), [])
        if not replies:
            lines = [line for line in lines if line.startswith(b'{"prompt_for"')][:1]
        # A session is journalled as running totals, and only the last counts.
        entries = enumerate(map(json.loads, lines))
        steps = list({str(each.get("session", at)): each for at, each in entries}.values())
        # A repair command's session is journalled only for its count of blocked connections.
        steps = [each for each in steps if "session" not in each or "transcript" in each]
        total, number, found = sum("prompt_for" not in each for each in steps), 0, []
        for each in steps:
            if "prompt_for" in each:
                found.append(("Prompt", shortened(each["prompt"], _LONGEST_PROMPT)))
            else:
                found.append(self._step(f"{(number := number + 1)} of {total}", each))
        if len(found) > _MOST_STEPS:
            return found[: _MOST_STEPS // 2] + found[-_MOST_STEPS // 2 :]
        return found

    def _step(self, place: str, call: dict[str, Any]) -> tuple[str, str]:
        if "session" in call:
            file = self._folder / Path(str(call.get("transcript"))).name
            return f"Session {place}, {call['model']}", _session(file)
        text = "\n".join(str(call["reply"].get(key) or "") for key in ("failure", "text"))
        return f"Call {place}, {call['model']}", shortened(text.strip(), _LONGEST_CALL)
