"""Reading a model's reply, whichever task it answers and wherever it comes from.

Reasoning is set aside first. A reply that then gives two different answers has none.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from sota_bench.core.rows import CVSS_BANDS, as_label
from sota_bench.cvss import vector_score
from sota_bench.replies.prose import is_refusal, plain_lines, verdicts_in
from sota_bench.replies.reasoning import strip_reasoning

Filled = dict[str, Any]
#: By key, what its value means, or None if that is no answer.
_Readers = Mapping[str, Callable[[Any], Any]]

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_OBJECT = re.compile(rf"\{{\s*+{_STRING}\s*+:")
_TO_BRACKET = re.compile(
    rf"(?:{_STRING}|[\s\d:,.eE+-]++|true|false|null|NaN|Infinity)*+(?:([{{\[])|([}}\]]))?"
)
_VECTOR = re.compile(r"CVSS:\d\.\d(?:/[A-Z]+:[A-Za-z]+)+")
_DIFF = re.compile(r"^(?:diff --git|@@)", re.MULTILINE)
#: From the example in our prompts.
_PLACEHOLDER = "CWE-<number>"
_PROBLEMS = {
    "refused": "the model refused, so the reply has no {}",
    "cut_off": "the reply was cut off within its reasoning, and has no {}",
    "only_reasoning": "the reply has reasoning, and no {} after it",
    "no_answer": "the reply has no {}",
}


class UnreadableError(ValueError):
    """A reply holds no answer. `cause` is the name of one of the system's failures."""

    def __init__(self, message: str, cause: str = "no_answer") -> None:
        super().__init__(message)
        self.cause = cause


def _unreadable(reply: str, wanted: str) -> UnreadableError:
    text, is_cut_off = strip_reasoning(reply)
    if is_cut_off:
        cause = "cut_off"
    elif text != reply and not text.strip():
        cause = "only_reasoning"
    else:
        cause = "refused" if is_refusal(text) else "no_answer"
    quoted = f"{text.strip() or reply!r:.120}"
    return UnreadableError(f"{_PROBLEMS[cause].format(wanted)}: {quoted}", cause)


def _filled(pairs: list[tuple[str, Any]]) -> Filled:
    """A key that is given two values has none."""
    filled = dict(pairs)
    return filled | {key: None for key, value in pairs if value != filled[key]}


_decoded = json.JSONDecoder(parse_constant=str, object_pairs_hook=_filled).decode


def _objects(text: str) -> Iterator[tuple[Filled, int]]:
    """Each outermost JSON object, with its end.

    Its brackets are matched first: each failure of `raw_decode` would count all earlier lines.
    """
    at = 0
    while start := _OBJECT.search(text, at):
        at, depth = start.start() + 1, 1
        while depth and (step := _TO_BRACKET.match(text, at)):
            at = step.end()
            if not step.lastindex:
                break
            depth += 1 if step[1] else -1
        with suppress(ValueError, RecursionError):
            yield _decoded(text[start.start() : at]), at


def _answers(text: str, readers: _Readers) -> list[tuple[Any, Filled]]:
    """Each answer that a JSON object gives, together with that object."""
    found, end = [], 0
    for filled, at in _objects(text):
        values = (read(filled[key]) for key, read in readers.items() if key in filled)
        if answers := [(value, filled) for value in values if value is not None]:
            found += answers
            end = at
    # Before an answer that is broken or cut short, a whole one was only a draft.
    is_draft = any(re.search(rf'"{key}"\s*+:', text[end:]) for key in readers)
    return [] if is_draft else found


def _agreed(answers: list[tuple[Any, Filled]], reply: str, wanted: str) -> tuple[Any, Filled]:
    if not answers:
        raise _unreadable(reply, wanted)
    if any(value != answers[0][0] for value, _ in answers):
        text = strip_reasoning(reply).answer.strip()
        raise UnreadableError(f"the reply is ambiguous, so it has no {wanted}: {text!r:.120}")
    return answers[-1]


def _in_words(value: Any) -> bool | None:
    said = verdicts_in(plain_lines(str(value)))
    return said.pop() if len(said) == 1 else None


_VERDICTS: _Readers = {"verdict": _in_words} | dict.fromkeys(
    ("predicted_label", "prediction", "flagged", "vulnerable"), lambda x: _in_words(as_label(x))
)


def verdict_in(reply: str) -> tuple[bool, Filled]:
    """Whether a reply says "vulnerable", and the JSON object in which it does, if any."""
    text = strip_reasoning(reply).answer
    answers = [(each, Filled()) for each in verdicts_in(plain_lines(text))]
    return _agreed(answers + _answers(text, _VERDICTS), reply, "verdict")


def severity_in(reply: str) -> tuple[float | None, str | None]:
    """The score of a reply's CVSS vector, or else the band on its second line."""
    text = strip_reasoning(reply).answer
    if vector := _VECTOR.search(text):
        with suppress(ValueError):  # a broken vector costs the severity, not the verdict
            return vector_score(vector[0]), None
    band = "".join(plain_lines(text)[1:2]).rpartition(":")[2].strip(" .")
    return None, band if band in CVSS_BANDS else None


def choice_in(reply: str, key: str, choices: Collection[str]) -> Filled:
    """The JSON object in a reply that has one of `choices` under `key`."""

    def chosen(value: Any) -> str | None:
        return word if (word := str(value).strip().lower()) in choices else None

    choice, filled = _agreed(_answers(strip_reasoning(reply).answer, {key: chosen}), reply, key)
    return filled | {key: choice}


def findings_in(reply: str, *, optional: bool = False) -> list[Any]:
    """The list under "findings" in a reply, or the list that is all of it.

    Where it is `optional`, another object or a verdict in its place stands for an empty list.
    """
    text = strip_reasoning(reply).answer
    with suppress(ValueError, RecursionError):
        if isinstance(whole := _decoded(text.strip().strip("`").removeprefix("json")), list):
            return whole
    answers = _answers(text, {"findings": lambda value: value if type(value) is list else None})
    if optional and not answers and (any(_objects(text)) or _in_words(text) is not None):
        return []
    own = [each for each in answers if _PLACEHOLDER not in str(each[0])]
    return list(_agreed(own or answers, reply, "list of findings")[0])


def diff_in(reply: str) -> str:
    """A reply without its reasoning. Whether the rest applies is for its grader to say."""
    text = strip_reasoning(reply).answer
    if not _DIFF.search(text) and (error := _unreadable(reply, "patch")).cause != "no_answer":
        raise error
    return text
