"""What a call took, from any of the forms in which providers and systems state it."""

from collections.abc import Mapping
from typing import Any

#: `COUNTS`, and `cost` as billed or `list_cost` as estimated. What is not stated is left out.
Usage = dict[str, Any]
#: `input_tokens` includes the cached and the written, and the written include those for an hour.
#: `output_tokens` includes reasoning.
COUNTS = (
    *("calls", "input_tokens", "output_tokens"),
    *("cached_tokens", "cache_write_tokens", "cache_write_1h_tokens"),
)
#: Where each figure may stand. The first that is stated counts.
_PLACES = {
    "calls": ["calls"],
    "input_tokens": ["prompt_tokens", "input_tokens"],
    "output_tokens": ["completion_tokens", "output_tokens"],
    "total_tokens": ["total_tokens"],
    "reasoning_tokens": [
        *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"),
        "reasoning_tokens",
    ],
    "cached_tokens": [
        *("cached_tokens", "cache_read_input_tokens", "cached_input_tokens"),
        *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
        "prompt_cache_hit_tokens",
    ],
    "cache_write_tokens": [
        *("cache_write_tokens", "cache_creation_input_tokens", "cache_write_input_tokens"),
        *("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"),
    ],
    "cache_write_1h_tokens": [
        *("cache_write_1h_tokens", "cache_creation.ephemeral_1h_input_tokens"),
        "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
    ],
    "cost": ["cost", "cost.total_cost"],
    "list_cost": ["list_cost", "estimated_cost"],
}
#: Anthropic's `input_tokens` leaves these out.
_APART = ("cache_read_input_tokens", "cache_creation_input_tokens")
#: The keys of a request that limit a reply, and those that ask for several, on any server.
_LIMITS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("max_new_tokens", "n_predict", "num_predict"),
)
_CHOICES = ("n", "best_of", "n_cmpl")
_IN_WORDS = bytes(byte for byte in range(128) if chr(byte).isalpha() or chr(byte) == " ")


def number(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < 1e15 else None


def _at(stated: Any, place: str) -> float | None:
    for key in place.split("."):
        stated = stated.get(key) if isinstance(stated, Mapping) else None
    return number(stated)


def usage_from(stated: Any) -> Usage:
    """Our own form, from that or from the `usage` of OpenAI, Anthropic or a compatible server."""
    usage: Usage = {}
    for name, places in _PLACES.items():
        if found := [each for place in places if (each := _at(stated, place)) is not None]:
            usage[name] = next(filter(None, found), 0)
    if "input_tokens" in usage and _at(stated, "prompt_tokens") is None:
        usage["input_tokens"] += sum(_at(stated, name) or 0 for name in _APART)
    if "cost" in usage and stated.get("is_byok"):  # then OpenRouter's `cost` is only its fee
        usage["cost"] += _at(stated, "cost_details.upstream_inference_cost") or 0
    # Some servers leave reasoning out of the output. It shows in the total, or by its size.
    reasoning, taken = usage.pop("reasoning_tokens", 0), usage.get("output_tokens", 0)
    if usage.get("total_tokens") and "input_tokens" in usage:
        usage["output_tokens"] = max(taken, usage.pop("total_tokens") - usage["input_tokens"])
    elif reasoning > taken:
        usage["output_tokens"] = taken + reasoning
    return usage


def is_complete(usage: Mapping[str, Any]) -> bool:
    """Whether it gives all of a call's tokens. A reply that broke off is marked as `partial`."""
    return {"input_tokens", "output_tokens"} <= usage.keys() and not usage.get("partial")


def most_usage(text: str, request: Mapping[str, Any]) -> Usage:
    """The most that a request with this text and these keys may take."""
    # Digits, marks and other scripts can take a token for each byte.
    sent = text.encode(errors="replace")
    dense = len(sent.translate(None, _IN_WORDS))
    size = dense + (len(sent) - dense) // 3 + 1
    longest, choices = (
        max(number(request.get(key)) or 1 for key in keys) for keys in (_LIMITS, _CHOICES)
    )
    written = size * ('"cache_control"' in text)
    return {"input_tokens": size, "output_tokens": longest * choices} | dict.fromkeys(
        ("cache_write_tokens", "cache_write_1h_tokens"), written
    )
