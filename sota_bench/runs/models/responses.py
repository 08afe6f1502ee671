"""Getting the text, the usage and any failure out of a provider's response."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from sota_bench.runs.errors import CallError, PassingError, StopError
from sota_bench.runs.failures import CAUSES
from sota_bench.runs.keys import blanked
from sota_bench.runs.models.adapter import Reply
from sota_bench.runs.models.backoff import failure
from sota_bench.runs.usage import Usage, usage_from

#: A reply's text, how it ended, and whether it has reasoning.
Message = tuple[str, list[Any], bool]
#: The cause for each reason to stop, of Anthropic, OpenAI and those behind compatible servers.
_ENDINGS = {
    **dict.fromkeys(("refusal", "content_filter", "content_filtered", "sensitive"), "refused"),
    **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content", "spii"), "refused"),
    **dict.fromkeys(("guardrail_intervened", "error_toxic"), "refused"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "cut_off"),
    "model_context_window_exceeded": "cut_off",
    **dict.fromkeys(("tool_use", "pause_turn", "schema_enforcement_failed"), "no_answer"),
    **dict.fromkeys(("error", "network_error", "abort"), "server_error"),
    "insufficient_system_resource": "overloaded",
}
_REASONING = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_EVENT = re.compile(rb"^data: ?(\{.*)", re.MULTILINE)


def _parts(content: Any) -> Message:
    """Of a text, or of a list of texts and typed parts."""
    listed = content if isinstance(content, list) else [content or ""]
    parts = [{"text": each} if isinstance(each, str) else each for each in listed]
    kinds = ["thinking" if each.get("thought") else each.get("type", "text") for each in parts]
    said = {"text": "text", "output_text": "text", "refusal": "refusal"}
    texts = (part[said[kind]] for part, kind in zip(parts, kinds, strict=True) if kind in said)
    return "".join(texts), ["refusal"] * ("refusal" in kinds), any(k in _THOUGHTS for k in kinds)


def anthropic_message(body: Any) -> Message:
    text, _, has_reasoning = _parts(body["content"])
    if not (reason := body["stop_reason"]):
        raise ValueError("it broke off")
    return text, [reason], has_reasoning


def openai_message(body: Any) -> Message:
    choice = body["choices"][0]
    message = choice.get("message") or {}
    text, reasons, has_reasoning = _parts(message.get("content"))
    if refusal := message.get("refusal"):
        text, reasons = text or str(refusal), ["refusal"]
    # A proxy's own word for the ending can hide the provider's.
    for holder in (choice, choice.get("provider_specific_fields") or {}):
        reasons += filter(None, map(holder.get, ("finish_reason", "native_finish_reason")))
    if not (text or reasons):
        raise ValueError("it is empty")
    return text, reasons, has_reasoning or any(map(message.get, _REASONING))


def _events(content: bytes) -> Iterator[Any]:
    for data in _EVENT.findall(content):
        with suppress(ValueError):  # the last may be cut short
            yield json.loads(data)


def _assembled(content: bytes) -> dict[str, Any]:
    """A stream of Anthropic's events as one message. Of OpenAI's Responses, only the usage."""
    body: dict[str, Any] = {"content": [], "usage": {}, "partial": True}
    for event in _events(content):
        match event:
            case {"type": "message_start", "message": dict(message)}:
                body |= message | {"content": [], "usage": message.get("usage") or {}}
            case {"type": "content_block_start", "content_block": dict(block)}:
                body["content"].append(block)
            case {"type": "content_block_delta", "delta": {"text": str(text)}}:
                body["content"].append(text)
            case {"type": "message_delta", "delta": dict(delta)}:
                body |= delta | {"partial": False}
                body["usage"] |= {k: v for k, v in (event.get("usage") or {}).items() if v}
            case {"response": {"usage": dict(usage)}}:
                body |= {"usage": usage, "partial": False}
            case {"error": error} if error:
                body["error"] = error
    return body


def body_of(content: bytes) -> dict[str, Any]:
    """The JSON object in a response, streamed or not. Empty if there is none."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        body = _assembled(content) if _EVENT.search(content) else json.loads(content)
        # Google wraps its errors in a list.
        return dict(body[0] if isinstance(body, list) and body else body)
    return {}


def usage_in(body: Mapping[str, Any]) -> Usage:
    """Servers that do not count, or know no price, state zero."""
    usage = usage_from(body.get("usage"))
    usage = {k: v for k, v in usage.items() if k != "calls" and (v or k == "output_tokens")}
    if usage == {"output_tokens": 0}:
        return {}
    return usage | ({"partial": True} if body.get("partial") else {})


def _error_in(body: Mapping[str, Any]) -> CallError | StopError | None:
    """One that came with a status of success."""
    match body:
        case {"error": error} if error:
            pass
        case {"choices": [{"error": error}, *_]} if error:
            pass
        case {"object": "error"} | {"promptFeedback": {"blockReason": _}}:
            error = body
        case _:
            return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return failure(int(code) if re.fullmatch(r"[45]\d\d", code) else None, {}, json.dumps(error))


def reply_in(body: dict[str, Any], content: bytes, read: Callable[[Any], Message]) -> Reply:
    """The reply in a response whose status is one of success, or else the error that it means."""
    if error := _error_in(body):
        raise error
    try:
        text, reasons, has_reasoning = read(body)
    except (ValueError, LookupError, TypeError, AttributeError):
        said = blanked(content.decode(errors="replace"))
        message = f"the response is not this API's, or broke off: {said!r:.300}"
        raise PassingError(message, cause="bad_response") from None
    # Gemini writes "content_filter: SAFETY".
    endings = (_ENDINGS.get(str(each).lower().partition(":")[0]) for each in reasons)
    cause = next(filter(None, endings), None)
    if cause and not CAUSES[cause].is_final:
        raise PassingError(f"the reply ended with {reasons[-1]}", cause=cause)
    if not cause and has_reasoning and not text.strip():
        cause = "only_reasoning"
    model = body.get("model")
    return Reply.of(blanked(text), cause, usage_in(body), model if isinstance(model, str) else None)
