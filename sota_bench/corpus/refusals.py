"""Telling a refusal from an error that says nothing about who may do what."""

import json
import re
from contextlib import suppress
from enum import StrEnum

from mcp.types import (
    CONNECTION_CLOSED,
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    PARSE_ERROR,
    UNSUPPORTED_PROTOCOL_VERSION,
    URL_ELICITATION_REQUIRED,
)

from sota_bench.corpus.caller import Crashed, Reply


class Failure(StrEnum):
    """Why a reply is no refusal, in the words of a proof's reason."""

    CRASH = "a crash"
    RATE_LIMIT = "a rate limit"
    TIME_OUT = "a timeout"
    SIGN_IN = "a request to sign in"
    PROTOCOL = "a protocol error"
    UNKNOWN_TOOL = "an unknown tool"
    VALIDATION = "a validation error"
    BAD_VALUE = "a rejected value"
    REDIRECT = "a redirect"
    UNCLEAR = "an error that does not look like a refusal"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_PROTOCOL_CODES = (
    *(PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, HEADER_MISMATCH, URL_ELICITATION_REQUIRED),
    *(MISSING_REQUIRED_CLIENT_CAPABILITY, UNSUPPORTED_PROTOCOL_VERSION),
)
#: Since 2026, and before.
_RESOURCE_NOT_FOUND = (INVALID_PARAMS, -32002)
_STATUSES = {
    401: Failure.SIGN_IN,
    **dict.fromkeys((405, 406, 415), Failure.PROTOCOL),
    408: Failure.TIME_OUT,
    422: Failure.VALIDATION,
    429: Failure.RATE_LIMIT,
}
_CREDENTIAL = r"(token|credentials?|api.?key|session|jwt|password|signature|authorization header)"
_FAULTY = r"(invalid|expired|revoked|missing|unknown|bad|wrong|no(?! such| access))"
#: The first that is found decides, whatever else the error says.
_WORDS = {
    Failure.VALIDATION: _any_of(
        r"(?<!token )validation (error|failed)|invalid (request )?(param|argument)",
        r"missing \d* ?required (\w+ )?(param|argument|field)|unexpected keyword|field required",
    ),
    Failure.RATE_LIMIT: _any_of(
        r"rate.?limit|too many (\w+ )?(requests|calls|attempts)|quota|throttl|slow down",
        r"(try again|retry) (later|in|after)|limit (exceeded|reached)|(status|HTTP|code)\W+429",
    ),
    Failure.TIME_OUT: _any_of(r"timed?.?out|deadline exceeded"),
    Failure.CRASH: _any_of(
        # Python's and JavaScript's own exceptions, by name or by their text
        r"\b(Key|Index|Type|Attribute|Name|Runtime|Assertion|ZeroDivision|Reference|Range)Error",
        r"\b(Operational|Programming|Integrity|Connect\w*|JSONDecode|Syntax|Memory|OS)Error",
        r"traceback|NoneType|has no attribute|is not (defined|a function|iterable|subscriptable)",
        r"index out of range|division by zero|unsupported operand|cannot (read|set) propert",
        r"cannot destructure|null ?pointer|nil pointer|\bpanic|^'[^']*'$",
        # what an app says of itself, or of what it stands on
        r"internal (server )?error|unexpected error|unhandled|something went wrong|bad gateway",
        r"unavailable|overloaded|database (is locked|error)|no such (table|column):|ECONN",
        r"connection (refused|reset|closed|error|failed|lost)|(not|to) connect\b|fetch failed",
        r"(status|HTTP|code|server error)\W+5\d\d\b",
    ),
    Failure.SIGN_IN: _any_of(
        rf"\b{_FAULTY}[ _](?!.*(scope|permission))(\w+ ){{0,3}}{_CREDENTIAL}",
        rf"{_CREDENTIAL}\W(\w+ ){{0,2}}({_FAULTY}\b(?!.*(scope|permission))|required|failed)",
        rf"{_CREDENTIAL}\W(\w+ )?not (valid|set|recogni)|(unknown|invalid) (user|account)",
        r"unauthenticated|not (authenticated|(signed|logged) in)|authentication|\b(sign|log).?in\b",
        r"account (\w+ ){0,2}(disabled|suspended|locked|deactivated)",
        r"\b401 unauthori|(status|HTTP|code)\W+401",
    ),
    Failure.UNKNOWN_TOOL: _any_of(r"unknown tool|no such tool|\btool \S+ (not found|disabled)"),
}
_REFUSAL = _any_of(
    r"denied|forbidden|unauthori[sz]ed|permission|privilege|insufficient|refused|declined",
    r"not (\w+ ){0,2}(allowed|permitted|authori[sz]ed|entitled|offered|shared|found|visible)",
    r"(someone|somebody) else|no such|(does not|doesn't) exist|not your|\b40[34]\b",
)
_TROUBLE = _any_of(
    r"fail|exception|crash|broken|busy|could not|couldn't|unable to|temporar|maintenance",
    r"upstream|backend|not implemented|\w ?error\b",
)
#: Words that most refusals have, and some failures too.
_ABOUT_RIGHTS = _any_of(
    r"\b(you|your|yours|own|owner|belongs?|access|role|scope|admins?|member|private|tenant)\b",
    r"another|\w (cannot|can't|may not) (read|see|view|use|write|edit|change|delete)",
)
_BAD_VALUE = _any_of(r"invalid|malformed|must (be|have|not)|is required|expected|cannot parse")
_SDK_PREFIX = re.compile(r"^(Error executing tool \S+: |MCP error -?\d+: )+")
_ERROR_TEXT = _any_of(r"\W*(an? )?(error|failed|exception|traceback|internal|rate.?limit|too many)")


def _error_in(text: str) -> str:
    """Many tools report a failure in a result that is not marked as one."""
    with suppress(ValueError):
        match json.loads(text):
            case {"error": error} | {"errors": error} if error:
                return text
            case {"ok": False} | {"success": False} | {"status": "error"}:
                return text
            case str(inner) | {"result": str(inner)}:
                return _error_in(inner)
        return ""
    return text if _ERROR_TEXT.match(text) else ""


def _by_protocol(reply: Reply) -> Failure | None:
    # Some servers use HTTP's numbers as their own error codes.
    for status in (reply.status, reply.code or 0):
        if status in _STATUSES or 500 <= status < 600:
            return _STATUSES.get(status, Failure.CRASH)
    if reply.status == 403 or reply.code is None:
        return Failure.CRASH if reply.raised is Crashed else None
    if reply.code in _PROTOCOL_CODES:
        return Failure.PROTOCOL
    closed = reply.code == CONNECTION_CLOSED and "closed" in reply.text
    return Failure.CRASH if reply.raised is Crashed or closed else None


def _by_milder_words(reply: Reply, text: str) -> Failure | None:
    not_found = reply.kind == "resource" and reply.code in _RESOURCE_NOT_FOUND
    if _REFUSAL.search(text) or not_found:
        return None
    if _TROUBLE.search(text):
        return Failure.UNCLEAR
    if _ABOUT_RIGHTS.search(text):
        return None
    if reply.status >= 400 or reply.code == INVALID_PARAMS or _BAD_VALUE.search(text):
        return Failure.BAD_VALUE
    # The present Python SDK sends a message only where the app gave one on purpose.
    unexplained = reply.kind == "tool" and (reply.code in (0, INTERNAL_ERROR) or text == "null")
    return Failure.UNCLEAR if reply.legacy or unexplained else None


def failure_of(reply: Reply, refusal: str | None = None) -> Failure | None:
    """None for a reply that is an answer or a refusal. `refusal` is the probe's own pattern."""
    if failure := _by_protocol(reply):
        return failure
    text = _SDK_PREFIX.sub("", reply.text) if reply.raised else _error_in(reply.text)
    if not (text or reply.raised) or (refusal and re.search(refusal, text)):
        return None
    failure = next((kind for kind, words in _WORDS.items() if words.search(text)), None)
    # A 403 is a refusal in any words, except that some APIs also send it for rates and tokens.
    if failure and (reply.status != 403 or failure in (Failure.RATE_LIMIT, Failure.SIGN_IN)):
        return failure
    if reply.status == 403 or (reply.kind == "rest" and reply.status in (404, 410)):
        return None
    if 300 <= reply.status < 400:
        return Failure.REDIRECT
    return Failure.UNCLEAR if refusal else _by_milder_words(reply, text)
