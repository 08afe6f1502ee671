"""Ways to ask any model for the flaws in a whole tree. Each gives `findings`, best first."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sota_bench.core.forms import PLAIN_AUDIT, Schema, audit_form, confidence_in, text
from sota_bench.core.targets import LONGEST_LINE, AuditTarget, audit_lines
from sota_bench.runs.errors import NoAnswerError
from sota_bench.runs.models.adapter import ModelAdapter
from sota_bench.source.outline import outline
from sota_bench.strategies.agent import explored
from sota_bench.strategies.asking import ask

#: For a provider that gives no `context_tokens`.
_PROMPT_TOKENS = 100_000
#: Kept free for the question and the form.
_OVERHEAD = 3000
_FROM_MEMORY = """\
The project is {project}. You cannot see its code, only the names of its files below. Answer from
what you know of the project and its advisories, and name the function in place of a line."""


def _findings(model: ModelAdapter, prompt: str, form: Schema) -> list[dict[str, Any]]:
    return [each for each in ask(model, prompt, form)["findings"] if isinstance(each, dict)]


def _parts(files: Mapping[str, str], room: int) -> Iterator[str]:
    """The numbered files in parts of at most `room` bytes. Only a larger file is divided."""
    part, size = list[str](), 0
    for path, code in files.items():
        head, *lines = audit_lines(path, code)
        whole = "".join([head, *lines])
        for piece in [whole] if len(whole.encode()) <= room else [head + lines[0], *lines[1:]]:
            if part and size + len(piece.encode()) > room:
                yield "".join(part)
                part, size = [], 0
                piece = piece if piece.startswith(head) else head + piece
            part.append(piece)
            size += len(piece.encode())
    yield "".join(part)


def _room(prompt_tokens: int) -> int:
    """In bytes, at the three for a token by which a prompt's size is judged."""
    return max(3 * prompt_tokens - _OVERHEAD, 4 * LONGEST_LINE)


def plain_audit(
    target: AuditTarget, model: ModelAdapter, *, prompt_tokens: int = _PROMPT_TOKENS
) -> dict[str, Any]:
    """One call for each context-full of source, with the findings merged by confidence.

    A part that the model refuses, or answers unreadably, costs only its own findings.
    """
    parts, found, failures = list(_parts(target.input["files"], _room(prompt_tokens))), [], []
    for number, part in enumerate(parts, 1):
        try:
            found += _findings(model, target.about_part(part, number, len(parts)), PLAIN_AUDIT)
        except NoAnswerError as error:
            failures.append(error)
    if len(failures) == len(parts):
        raise failures[0]
    found.sort(key=lambda each: -(confidence_in(each) or 0))
    return {"findings": found[: target.most], "parts": len(parts), "failed_parts": len(failures)}


def read_only_audit(target: AuditTarget, model: ModelAdapter, steps: int = 40) -> dict[str, Any]:
    """Lists, searches and reads for at most `steps` steps, and then has to answer."""
    last = explored(target.input["tree"], target.task, model, steps)
    return {"findings": _findings(model, last, PLAIN_AUDIT)}


def memory_control(
    target: AuditTarget, model: ModelAdapter, *, prompt_tokens: int = _PROMPT_TOKENS
) -> dict[str, Any]:
    """The project's name and files, but no code. What this finds was recalled or guessed.

    Nobody remembers line numbers, so the named function is looked up afterwards.
    """
    files = target.input["files"]
    listing = "\n".join(files).encode()[: _room(prompt_tokens)].decode(errors="ignore")
    prompt = "\n\n".join([target.task, _FROM_MEMORY.format_map(target.input), listing])
    found = _findings(model, prompt, audit_form(function=text("The function's own name")))
    return {"findings": [each | _place_of(each, files) for each in found]}


def _place_of(finding: Mapping[str, Any], files: Mapping[str, str]) -> dict[str, Any]:
    """The path and line of the function that a finding names.

    A model that remembers the function but not its file still remembers the flaw, so the other
    files are searched too. In `Task.CanRead`, the first word chooses among namesakes.
    """
    said = re.sub(r"(?<=[\w$])\([^()]*\)\s*$", "", str(finding.get("function")))
    *owners, name = re.findall(r"[\w$]+", said) or [""]
    named = str(finding.get("path"))
    for paths in ([named] * (named in files), files):
        places = [
            (sum(owner in f"{path} {each.owner}" for owner in owners), path, each)
            for path in paths
            if name and name in files[path]
            for each in outline(path, files[path]).named(name)
        ]
        if places:
            _, path, function = max(places, key=lambda place: place[0])
            return {"path": path, "line": function.line}
    return {"line": None}
