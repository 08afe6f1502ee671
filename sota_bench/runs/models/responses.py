"""Getting the text, the usage and any failure out of a provider's response."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from sota_bench.runs.errors import CallError, NoAnswerError, StopError, TransientError
from sota_bench.runs.failures import CAUSES, cause_in
from sota_bench.runs.keys import redacted
from sota_bench.runs.models.adapter import Reply
from sota_bench.runs.usage import Usage, usage_from

#: A reply's text, how it ended, and whether it has reasoning.
Message = tuple[str, list[Any], bool]
#: The cause for each reason to stop, of Anthropic, OpenAI and those behind compatible servers.
_ENDINGS = {
    **dict.fromkeys(("refusal", "content_filter", "content_filtered", "sensitive"), "refused"),
    **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content", "spii"), "refused"),
    **dict.fromkeys(("guardrail_intervened", "error_toxic"), "refused"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "cut_off"),
    **dict.fromkeys(("model_context_window_exceeded", "incomplete"), "cut_off"),
    **dict.fromkeys(("tool_use", "pause_turn", "schema_enforcement_failed"), "no_answer"),
    **dict.fromkeys(("error", "network_error", "abort", "failed", "cancelled"), "server_error"),
    "insufficient_system_resource": "overloaded",
}
_REASONING = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
#: What reading JSON of the wrong shape raises.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
#: With these statuses a proxy gave up on the model, which may have gone on and been billed.
GAVE_UP = (408, 502, 504, 524)
#: Where an error quotes the prompt or the reply, whose words must not be taken for its own.
_QUOTES = ("input", "flagged_input", "failed_generation", "messages")
_EVENT = re.compile(rb"^data: ?(\{.*)", re.MULTILINE)


def _parts(content: Any) -> Message:
    """Of a text, or of a list of texts and typed parts."""
    listed = content if isinstance(content, list) else [content or ""]
    parts = [{"text": each} if isinstance(each, str) else each for each in listed]
    kinds = ["thinking" if each.get("thought") else each.get("type", "text") for each in parts]
    said = {"text": "text", "output_text": "text", "refusal": "refusal"}
    texts = (part[said[kind]] for part, kind in zip(parts, kinds, strict=True) if kind in said)
    return "".join(texts), ["refusal"] * ("refusal" in kinds), any(k in _THOUGHTS for k in kinds)


def _anthropic_message(body: Any) -> Message:
    text, _, has_reasoning = _parts(body["content"])
    if not (reason := body["stop_reason"]):
        raise ValueError("it broke off")
    return text, [reason], has_reasoning


def _responses_message(body: Any) -> Message:
    items = body["output"]
    said = [item for item in items if item["type"] == "message"]
    answers = [item for item in said if item.get("phase") != "commentary"]
    text, reasons, _ = _parts([part for item in answers for part in item["content"]])
    reasons += [(body.get("incomplete_details") or {}).get("reason"), body.get("status")]
    return text, reasons, any(item["type"] == "reasoning" for item in items)


def _chat_message(body: Any) -> Message:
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


_READERS = {"messages": _anthropic_message, "responses": _responses_message, "chat": _chat_message}


def _add_chunk(body: dict[str, Any], chunk: dict[str, Any]) -> None:
    """Add a chunk of Chat Completions. Only the first choice is the answer."""
    [choice] = body.setdefault("choices", [{"message": {"content": []}}])
    body |= {key: chunk[key] for key in ("model", "usage") if chunk.get(key)}
    for piece in chunk.get("choices") or ():
        if piece.get("index"):
            continue
        delta, message = piece.get("delta") or {}, choice["message"]
        content = delta.get("content") or []
        message["content"] += content if isinstance(content, list) else [content]
        message["refusal"] = message.get("refusal", "") + (delta.get("refusal") or "")
        message |= {key: True for key in _REASONING if delta.get(key)}
        choice |= {key: value for key, value in piece.items() if value}
    body["partial"] = not choice.get("finish_reason")


def add_event(body: dict[str, Any], event: Any) -> None:
    """Add an event of any of the three APIs to `body`, which is `partial` until the reply ends."""
    body.setdefault("partial", True)
    match event:
        case {"error": error} if error:
            body["error"] = error
        case {"type": "error"}:
            body["error"] = event
        case {"type": "message_start", "message": dict(message)}:
            body |= message | {"content": []}
        case {"type": "content_block_start", "content_block": dict(block)}:
            body.setdefault("content", []).append(block)
        case {"type": "content_block_delta", "delta": {"text": str(text)}}:
            body.setdefault("content", []).append(text)
        case {"type": "message_delta", "delta": dict(delta)}:
            stated = {name: count for name, count in (event.get("usage") or {}).items() if count}
            body |= delta | {"usage": (body.get("usage") or {}) | stated, "partial": False}
        case {"type": "response.created", "response": {"model": model}}:
            body["model"] = model
        case {"type": "response.completed" | "response.incomplete" | "response.failed"}:
            body |= event["response"] | {"partial": False}
        case {"choices": _} | {"usage": _}:
            _add_chunk(body, event)


def body_of(content: bytes) -> dict[str, Any]:
    """The JSON object in a response, streamed or not. Empty if there is none."""
    body: dict[str, Any] = {}
    for data in (events := _EVENT.findall(content)):
        with suppress(*UNREADABLE):  # the last may be cut short
            add_event(body, json.loads(data))
    if not events:
        with suppress(*UNREADABLE):
            whole = json.loads(content)
            # Google wraps its errors in a list.
            body = dict(whole[0] if isinstance(whole, list) else whole)
    return body


def usage_in(body: Mapping[str, Any]) -> Usage:
    """Servers that do not count, or know no price, state zero."""
    usage = usage_from(body.get("usage"))
    usage = {k: v for k, v in usage.items() if k != "calls" and (v or k == "output_tokens")}
    if usage == {"output_tokens": 0}:
        return {}
    return usage | ({"partial": True} if body.get("partial") else {})


def retry_after(headers: Mapping[str, str]) -> float:
    """Seconds to wait, from milliseconds, seconds or an HTTP date."""
    for read in (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := read()):
                return max(seconds, 0)
    return 0


def _without_quotes(said: str) -> str:
    def emptied(record: dict[str, Any]) -> dict[str, Any]:
        return record | dict.fromkeys(record.keys() & _QUOTES)

    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(said, object_hook=emptied))
    return said


def failure(status: int | None, headers: Mapping[str, str], said: str) -> CallError | StopError:
    """The error that says what should happen next. One inside a stream has no status."""
    cause = cause_in(_without_quotes(said), status, default="server_error")
    message = f"HTTP {status}: " * bool(status) + " ".join(redacted(said).split())[:400]
    if cause.name in ("bad_key", "no_credit", "not_found"):
        return StopError(f"{message}; {cause.remedy}")
    if cause.is_final:
        return NoAnswerError(message, cause=cause.name)
    may_pass = cause.whose == "provider" and cause.name != "forbidden"
    if may_pass and headers.get("x-should-retry") != "false":
        return TransientError(message, retry_after(headers), cause=cause.name)
    return CallError(message, cause=cause.name)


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


def _failure_cause(reasons: list[Any]) -> str | None:
    # Gemini writes "content_filter: SAFETY".
    endings = (_ENDINGS.get(str(each).lower().partition(":")[0]) for each in reasons)
    return next(filter(None, endings), None)


def failure_in(api: str, body: dict[str, Any]) -> CallError | StopError | None:
    """The error, refusal or cut-off that a response has shown so far. A tool call is no failure."""
    if (error := _error_in(body)) or body.get("partial"):
        return error
    # A stream's last event need not repeat its content, so the stated reason is taken first.
    reasons = [body.get("stop_reason")]
    with suppress(*UNREADABLE):
        reasons.append((body.get("incomplete_details") or {}).get("reason"))
        reasons += _READERS[api](body)[1]
    if (cause := _failure_cause(reasons)) and cause in ("refused", "cut_off"):
        return NoAnswerError(CAUSES[cause].summary, cause=cause)
    return None


def ends_empty(body: dict[str, Any]) -> bool:
    """Whether a Claude model ended its turn with neither words nor a call of a tool."""
    with suppress(*UNREADABLE):
        if body["stop_reason"] == "end_turn":
            kinds = {part["type"] for part in body["content"] if isinstance(part, dict)}
            return not (_parts(body["content"])[0].strip() or kinds & {"tool_use", "compaction"})
    return False


def reply_in(api: str, body: dict[str, Any], content: bytes) -> Reply:
    """The reply in a response whose status is one of success, or else the error that it means."""
    if error := _error_in(body):
        raise error
    try:
        if body.get("partial"):
            raise ValueError("it broke off")
        text, reasons, has_reasoning = _READERS[api](body)
    except UNREADABLE:
        said = redacted(content.decode(errors="replace")) or "the stream ended early"
        message = f"the response is not this API's, or broke off: {said!r:.300}"
        raise TransientError(message, cause="bad_response") from None
    cause = _failure_cause(reasons)
    if cause and not CAUSES[cause].is_final:
        raise TransientError(f"the reply ended with {reasons[-1]}", cause=cause)
    if not cause and has_reasoning and not text.strip():
        cause = "only_reasoning"
    model = body.get("model")
    return Reply.of(
        redacted(text), cause, usage_in(body), model if isinstance(model, str) else None
    )
