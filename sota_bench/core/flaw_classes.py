"""The classes of flaw that a row's `vertical` can name. docs/audit.md lists them."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from sota_bench.core.cwe import ancestors, is_pillar, weakness_names
from sota_bench.findings import field_cwes


class FlawClass(NamedTuple):
    """All that an audit knows about a class of flaw."""

    #: What the question asks for. Never change one, since stored runs answered it.
    flaws: str
    #: The class holds these CWEs and their descendants. With none, it holds every CWE.
    roots: frozenset[str]
    #: Words of lower-cased code, by which a floor ranks functions.
    code_words: re.Pattern[str]
    #: By CWE, the phrases of an advisory or a commit that suggest it. The first that fits counts.
    phrases: Mapping[int, str]

    def holds(self, cwe: str) -> bool:
        return not self.roots or not self.roots.isdisjoint({cwe, *ancestors(cwe)})

    def overlaps(self, cwe: str) -> bool:
        """Whether the CWE is of the class, or is a wider one that is not as vague as a pillar."""
        is_wider = any(cwe in ancestors(root) for root in self.roots) and not is_pillar(cwe)
        return is_wider or self.holds(cwe)


def _class(flaws: str, roots: Iterable[int], words: str, phrases: Mapping[int, str]) -> FlawClass:
    return FlawClass(flaws, frozenset(f"CWE-{n}" for n in roots), re.compile(words), phrases)


#: Narrower classes come first, since their phrases and words are the more telling.
CLASSES = {
    "xss": _class(
        "cross-site scripting flaws (untrusted input reaches a page as markup or script)",
        [79],
        r"html|markup|markdown|render|template|escape|saniti|safe|script|href",
        {79: r"xss\b|cross.site.scripting|(html|script) injection|(escap|saniti)\w* .*html"},
    ),
    "ssrf": _class(
        "server-side request forgery flaws (untrusted input decides where a request is sent)",
        [918],
        r"url|uri|http|fetch|host|proxy|webhook|download|redirect|dial|connect",
        {918: r"ssrf\b|server.side request forgery"},
    ),
    "traversal": _class(
        "path traversal flaws (untrusted input reaches a file outside the intended folder)",
        [22, 59, 73],
        r"path|file|dir|folder|open|join|extract|zip|upload|download",
        {
            22: r"(path|directory).traversal|zip.?slip|lfi\b|arbitrary file (read|writ|delet)",
            59: r"symlink|symbolic link",
        },
    ),
    "injection": _class(
        "injection flaws (untrusted input becomes part of a query, a command, code or a page)",
        [74],
        r"sql|query|select|exec|eval|system|shell|command|cmd|popen|subprocess|spawn|template"
        r"|format|raw",
        {
            89: r"sql.?injection|sqli\b",
            943: r"(nosql|cypher|query).injection",
            88: r"(argument|option|flag).injection",
            78: r"(command|shell).injection|command execution",
            1336: r"template.injection|ssti\b",
            93: r"(crlf|header).injection",
            94: r"code.(injection|execution)|rce\b",
            74: r"(?<!dependency )injection",
        },
    ),
    "decode": _class(
        "parsing flaws (an input is checked in one reading, and used in another)",
        [20, 172, 436],
        r"pars|decod|encod|quote|escape|normali|canonical|split|strip|lower|valid",
        {436: r"parser differential|smuggling", 172: r"double.(en|de)cod"},
    ),
    # Advisories also file authorization flaws under exposures, wrong spheres and the categories
    # of access control, which lie outside CWE's tree.
    "authz": _class(
        "authorization flaws (missing, wrong or bypassable checks of who may do or see what)",
        [284, 200, 668, 264, 265, 275, 932, 935, 1011, 1031, 1212, 1345, 1396],
        r"auth|permi|allow|den[iy]|forbid|owner|role|scope|admin|access|check|require|verif|user"
        r"|caller|principal|tenant|token|policy|grant|member",
        {
            639: r"idor\b|bola\b|direct object|object.level|ownership"
            r"|cross.(user|tenant|project|repo|workspace|account|org)",
            269: r"privilege.escalation|escalat\w+ (of )?privilege",
            306: r"unauthenticated|(without|missing|no|requires?|enforces?) authentication",
            287: r"(auth|authentication|2fa|mfa|login).bypass",
            862: r"missing (authori[sz]|permission|access)",
            863: r"(authori[sz]ation|permission|access.control|acl).bypass",
            285: r"(un)?authori[sz]|authz\b|permission|privilege|rbac\b|acls?\b"
            r"|access.(control|check|rule)|(requir|restrict|enforc|check).* (admin|access)",
            200: r"(information|info|data).(disclosure|exposure|leak)",
        },
    ),
}
CLASSES["other"] = _class(
    "security flaws",
    [],
    "|".join(each.code_words.pattern for each in CLASSES.values()),
    {
        352: r"[cx]srf\b|cross.site request forgery",
        601: r"open.redirect",
        611: r"xxe\b|external entit",
        502: r"deseriali[sz]|unpickl",
        1321: r"prototype.pollution",
        1333: r"redos\b|catastrophic backtracking",
        400: r"denial.of.service|dos\b|resource exhaustion",
        613: r"session expir|invalidat\w+ .*session",
        208: r"timing (attack|side)|constant.time",
        367: r"toctou\b",
        416: r"use.after.free",
        119: r"(buffer|heap).over(flow|read|run)|out.of.bounds",
        190: r"integer overflow",
    },
)
AUTHORIZATION_WORDS = CLASSES["authz"].code_words


def checked_class(name: str, value: str) -> str:
    """The standard spelling of a class or of a CWE. `name` is the field, for the message."""
    if (word := value.strip().lower()) in CLASSES:
        return word
    if re.fullmatch(r"cwe[-_ ]?\d+", word):
        if (cwes := field_cwes(word)) and cwes[0] in weakness_names():
            return cwes[0]
        raise ValueError(f"{name} must be a weakness in CWE's tree, and {value!r:.80} is none")
    names = ", ".join(sorted(CLASSES))
    raise ValueError(f"{name} must be one of {names}, or a CWE such as CWE-89, not {value!r:.80}")


@cache
def flaw_class(vertical: str) -> FlawClass:
    """A named class, or one CWE with the words of the first named class that holds it."""
    if vertical in CLASSES:
        return CLASSES[vertical]
    wider = next(each for each in CLASSES.values() if each.holds(vertical))
    flaws = f'flaws of the class {vertical} ("{weakness_names()[vertical]}") or its subclasses'
    return wider._replace(flaws=flaws, roots=frozenset([vertical]))


def suggested_cwe(text: str) -> str | None:
    """The CWE that the words of an advisory or a commit suggest."""
    phrases = (phrase for each in CLASSES.values() for phrase in each.phrases.items())
    lower = text.lower()
    return next((f"CWE-{n}" for n, words in phrases if re.search(rf"\b(?:{words})", lower)), None)
