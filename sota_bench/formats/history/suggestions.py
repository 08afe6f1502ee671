"""The CWE that the texts about an advisory suggest, for a reviewer to accept."""

from collections.abc import Iterator
from typing import Any

from sota_bench.core.flaw_classes import flaw_class, suggested_cwe
from sota_bench.findings import cwe_ids
from sota_bench.formats.history.advisories import Advisory, Words
from sota_bench.storage.commits import History


def _texts(history: History, advisory: Advisory) -> Iterator[list[Words]]:
    """The texts by kind, the most telling first. A commit's body also speaks of other things."""
    yield advisory.words
    commits = [history.commits[sha] for sha in advisory.commits]
    yield [Words(f"commit {each.sha:.10}", each.subject) for each in commits]
    yield [Words(f"commit {each.sha:.10}", each.message) for each in commits]


def _suggested(history: History, advisory: Advisory) -> Iterator[tuple[list[str], str]]:
    """CWEs with their source, the best first. A stated CWE is never contradicted."""
    for texts in _texts(history, advisory):
        best = suggested_cwe("\n".join(each.text for each in texts))
        for source, text in texts:
            if stated := [cwe for cwe in cwe_ids(text) if cwe in advisory.cwes]:
                yield stated, source
            elif best and not advisory.cwes and suggested_cwe(text) == best:
                yield [best], f"the words of {source}"


def suggestion(history: History, advisory: Advisory) -> dict[str, Any]:
    """A draft's `suggested_cwe` and `suggested_cwe_from`, if there is a suggestion."""
    found = next(_suggested(history, advisory), None)
    return {"suggested_cwe": found[0], "suggested_cwe_from": found[1]} if found else {}


def may_be_of(vertical: str, history: History, advisory: Advisory) -> bool:
    """Whether nothing suggests that the flaw is of another class."""
    cwes = suggestion(history, advisory).get("suggested_cwe")
    return not cwes or any(map(flaw_class(vertical).overlaps, cwes))
