"""Why a target has no answer, whose failure that is, and what to do about it.

Every provider and every kind of system is judged by this one table.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Cause:
    """A kind of failure. A system's own counts as wrong. After any other, it is asked again."""

    #: Stored in journals, so it never changes.
    name: str
    whose: Literal["system", "provider", "ours"]
    #: What happened, as a clause.
    summary: str
    remedy: str

    @property
    def is_final(self) -> bool:
        return self.whose == "system"


_AGAIN = "run the command again"
_ALL = (
    Cause(
        "refused",
        "system",
        "the model or its provider's filter refused",
        "ask the provider for access for security work, or choose another model",
    ),
    Cause(
        "cut_off",
        "system",
        "the reply was cut off",
        "raise max_output_tokens, or lower the model's reasoning effort",
    ),
    Cause(
        "only_reasoning",
        "system",
        "the reply holds reasoning and no answer",
        "check the server's reasoning parser and chat template, or set structured = false",
    ),
    Cause(
        "no_answer",
        "system",
        "no answer can be read in the reply",
        "read some replies, and check that the system answers in the form that it is asked for",
    ),
    Cause(
        "agent_limit",
        "system",
        "the agent reached a limit of its own",
        "raise its limit on turns, time, cost or context",
    ),
    Cause(
        "overloaded",
        "provider",
        "the provider was overloaded, or limited the rate of calls",
        f"lower the provider's concurrency, and {_AGAIN}",
    ),
    Cause(
        "timeout",
        "provider",
        "the provider did not reply in time",
        f"raise the provider's timeout, and {_AGAIN}",
    ),
    Cause(
        "no_connection",
        "provider",
        "the connection to the provider failed",
        f"check base_url and the server, and {_AGAIN}",
    ),
    Cause("server_error", "provider", "the provider reported an error of its own", _AGAIN),
    Cause(
        "bad_response",
        "provider",
        "the response was not that of the provider's API",
        f"check base_url and any proxy, and {_AGAIN}",
    ),
    Cause(
        "forbidden",
        "provider",
        "the request was forbidden",
        "check what the API key may use, and whether a firewall blocks code in requests",
    ),
    Cause(
        "bad_request",
        "ours",
        "the provider rejected the request",
        "check the provider's options; if the server takes no JSON schema, set structured = false",
    ),
    Cause(
        "too_long",
        "ours",
        "the prompt does not fit the model's context",
        "give the model a larger context, or lower max_output_tokens",
    ),
    Cause("bad_key", "ours", "the key was not accepted", "check the API key, and what it may use"),
    Cause("no_credit", "ours", "the credit or quota is spent", "check the account's billing"),
    Cause(
        "not_found",
        "ours",
        "the model or address is unknown",
        "check the model's name and the base URL",
    ),
    Cause(
        "time_limit",
        "ours",
        "the system was stopped at its time limit",
        f"raise the system's timeout, and {_AGAIN}",
    ),
    Cause(
        "blocked",
        "ours",
        "the system failed after the sandbox had blocked a connection",
        "if the system needs the host that the error names, list it in `hosts`",
    ),
    Cause(
        "error",
        "ours",
        "the system failed with an error",
        f"fix what the error names, and {_AGAIN}",
    ),
)
CAUSES = {cause.name: cause for cause in _ALL}


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


#: What tells a cause whatever the status, first match first. Proxies such as LiteLLM and OpenRouter
#: quote the provider's error inside their own, so the whole text is searched.
_SIGNS = {
    # A closed account is often explained by a policy too.
    "bad_key": _any_of(
        r"\b(invalid_api_key|API_KEY_INVALID|access_terminated|account_deactivated)\b",
        r"API key (not valid|expired)|resource has been temporarily blocked",
        r"organization has been disabled",
    ),
    "refused": _any_of(
        r"\b(cyber|bio)_policy\b|_policy_violation\b|(Content|ResponsibleAI)PolicyViolation",
        r"\b(PROHIBITED_CONTENT|guardrail_intervened|data_inspection_failed|SAFETY_CHECK_TYPE)",
        r"""[:=] ?\\*["'](content_filter(ed)?|invalid_prompt|refusal|moderation_blocked)\\*["']""",
        r"content (management|filtering) policy|violat\w+ (\w+ )?(usage|guardrail) (polic|guide)",
        r"result of (our|the) safety system|(input|prompt|content) was flagged|\bflagged_input\b",
        r"blocked by .{0,30}(guardrail|content filter)|the response was blocked|\bblockReason\b",
        r"can.t help with that request|Content Exists Risk",
        r"^(refus(ed|al)|content_filter)\b|\bmodel refused|filter (withheld the reply|refused)",
    ),
    "not_found": _any_of(r"\bmodel_not_found\b|Invalid model name|is not a valid model ID"),
    "cut_off": _any_of(r"max_tokens or model output limit was reached"),
    "no_answer": _any_of(r"\bjson_validate_failed\b"),
    "no_credit": _any_of(
        r"insufficient.(quota|credits|balance)|billing_(not_active|hard_limit|error)",
        r"credit balance|spend.limit|usage limits|key limit exceeded",
        r"budget has been exceeded|PerDayPer|models-per-day",
    ),
    "too_long": _any_of(
        r"context_length_exceeded|ContextWindowExceeded|(prompt|input) (is )?too long",
        r"maximum context (length|limit)|exceeds? (the available )?context (size|limit|window)",
        r"longer than the model's context|exceeds the maximum number of tokens",
        r"too large for the context|request too large for",
    ),
}
_BY_STATUS = {
    401: "bad_key",
    402: "no_credit",
    403: "forbidden",
    404: "not_found",
    413: "too_long",
    409: "server_error",
    **dict.fromkeys((408, 504, 524), "timeout"),
    **dict.fromkeys((429, 503, 529), "overloaded"),
}
#: An HTTP status, as we, the SDKs and the agents write it. An exit status does not match.
_STATUS = re.compile(r"\b(?:HTTP(?: Error)?|Error code|API Error|(?<!exit )status):? ([45]\d\d)\b")
#: For an error that comes without a status, as inside a stream.
_WITHOUT_STATUS = {
    "bad_key": _any_of(r"authentication_?error|permission_error"),
    "overloaded": _any_of(r"overloaded|rate_?limit|RESOURCE_EXHAUSTED"),
    "timeout": _any_of(r"timeout_error|(Read|Write|Connect|API)Timeout"),
    "no_connection": _any_of(r"no response from|APIConnectionError"),
    "bad_response": _any_of(r"the response is not this API's"),
    "server_error": _any_of(r"\b(api|server)_error\b"),
    "time_limit": _any_of(r"timed out after"),
}
#: The start of our own messages on a reply that holds no answer. The rest quotes the reply.
_FINAL = {
    "refused": _any_of(r"^the (model (refused|or its)|provider's filter)"),
    "cut_off": _any_of(r"^the reply was cut off"),
    "agent_limit": _any_of(r"^the agent (reached a limit|timed out)"),
}


def _first(signs: Mapping[str, re.Pattern[str]], text: str) -> str | None:
    return next((name for name, sign in signs.items() if sign.search(text)), None)


def cause_in(text: str, status: int | None = None, default: str = "error") -> Cause:
    """The cause that an error's text and HTTP status tell."""
    if status is None and (found := _STATUS.search(text)):
        status = int(found[1])
    if name := _first(_SIGNS, text):
        return CAUSES[name]
    if status is None:
        return CAUSES[_first(_WITHOUT_STATUS, text) or default]
    # These two statuses say less than the words. LiteLLM turns Anthropic's 529 into a 500.
    name = {403: "bad_key", 500: "overloaded"}.get(status)
    if name and _WITHOUT_STATUS[name].search(text):
        return CAUSES[name]
    return CAUSES[_BY_STATUS.get(status, "server_error" if status >= 500 else "bad_request")]


def cause_of(entry: Mapping[str, Any]) -> Cause | None:
    """The cause of the `error` in a journal's entry, or None if it has no error.

    Entries from before causes were stored get the cause that their text tells.
    """
    if "error" not in entry:
        return None
    if stored := CAUSES.get(str(entry.get("cause"))):
        return stored
    text = str(entry["error"])
    return CAUSES[_first(_FINAL, text) or "no_answer"] if entry.get("final") else cause_in(text)
