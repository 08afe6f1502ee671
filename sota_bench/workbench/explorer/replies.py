"""What an open row shows of one system's answers."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.table import predictions_in
from sota_bench.findings import Finding
from sota_bench.release.answers import SPENT
from sota_bench.runs.failures import CAUSES
from sota_bench.source.places import Place
from sota_bench.text.plurals import counted
from sota_bench.workbench.explorer.texts import Texts, without_folders
from sota_bench.workbench.explorer.transcripts import Transcripts

_LONGEST_REPLY, _LONGEST_NOTE, _MOST_FINDINGS = 4000, 600, 12


@dataclass(frozen=True)
class Disclosure:
    """What may stand in the page."""

    #: Where findings lie, and their classes.
    findings: bool
    #: Any text that a system wrote.
    words: bool
    embargoed: Sequence[Place]


def _figures(answer: Prediction) -> Iterator[str]:
    if answer.score is not None:
        yield f"{answer.score:.0%} likely to be vulnerable"
    if answer.predicted_cvss_score is not None:
        yield f"CVSS {answer.predicted_cvss_score:.1f}"
    elif answer.predicted_cvss_band:
        yield f"Severity {answer.predicted_cvss_band}"
    if answer.counted and 0 < answer.counted[0] < 1:
        yield f"Flagged in {answer.counted[0]:.0%} of its scans"
    if answer.judged and answer.judged[0]:
        own, known = answer.judged
        judged = f", {known} of them the known flaw" if known else ""
        yield f"{counted(own, 'finding')} on this twin alone{judged} (judged by a model)"
    match answer.value:
        case {"rank": int(rank)}:
            yield f"Number {rank} in its list"


def _grounds(answer: Prediction) -> Iterator[str]:
    named = {"Findings": answer.finding_names, "Decisions": answer.decisions}
    for title, names in (named | {"Evidence": answer.evidence}).items():
        if names:
            yield f"{title}: {', '.join(names)}"
    if answer.value is not None:
        yield f"Answer: {answer.value}"


def _described(findings: Sequence[Finding], reply: str | None) -> Sequence[Finding]:
    """A strategy's findings keep their descriptions only in its reply."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        given = json.loads(reply or "")["findings"]
        return [
            replace(each, message=each.message or str(record.get("description") or ""))
            for each, record in zip(findings, given, strict=True)
        ]
    return findings


@dataclass
class Replies:
    #: The system's lines in the table of answers, for the rows that the page may show.
    lines: pd.DataFrame
    disclosure: Disclosure
    texts: Texts
    #: By row, its id in the journals. Empty for a system whose replies are not about one row.
    targets: Mapping[str, str]
    transcripts: Sequence[Transcripts]

    @cached_property
    def _by_row(self) -> dict[str, list[tuple[Prediction | None, dict[str, Any]]]]:
        """For each run, the row's prediction and the other columns of its line."""
        cells = self.lines[["finding_id", "raw_reply", "error", "failure_cause", "reason", *SPENT]]
        records = cells.astype(object).where(cells.notna(), None).to_dict("records")
        found = defaultdict(list)
        for answer, line in zip(predictions_in(self.lines), records, strict=True):
            found[line["finding_id"]].append((answer, {str(k): v for k, v in line.items()}))
        return found

    def _finding(self, finding: Finding) -> list[Any]:
        said = ": ".join(filter(None, (finding.rule, finding.message))) * self.disclosure.words
        note = self.texts.add(said, _LONGEST_NOTE) if said else None
        place = without_folders(finding.path or "")[:200]
        return [place, finding.line, ", ".join(finding.cwes[:5]), note]

    def _words(
        self, name: str, answer: Prediction | None, stored: dict[str, Any]
    ) -> dict[str, Any]:
        cause = CAUSES.get(stored["failure_cause"])
        error = stored.get("error") or (cause and cause.summary)
        failures = {"error": error, "reason": stored["reason"]}
        texts = {key: without_folders(str(text)) for key, text in failures.items() if text}
        target = self.targets.get(name)
        if reply := (answer and answer.reply) or (target and stored["raw_reply"]):
            texts["reply"] = reply
        return {key: self.texts.add(text, _LONGEST_REPLY) for key, text in texts.items()} | {
            "grounds": answer and [self.texts.add(x, _LONGEST_NOTE) for x in _grounds(answer)],
        }

    def _on(self, name: str, run: int) -> dict[str, Any]:
        answer, stored = self._by_row[name][run]
        shown: dict[str, Any] = {"figures": answer and list(_figures(answer))}
        # The text of a study whose findings a model judged is our importer's, and not a reply.
        shown["is_summary"] = bool(answer and answer.judged)
        shown |= {key: float(f"{stored[key]:.6g}") for key in SPENT if stored.get(key)}
        may_quote = self.disclosure.words
        if answer and answer.findings and self.disclosure.findings:
            found = _described(answer.findings, stored["raw_reply"] if self.targets else None)
            public = [f for f in found if not any(p.holds(f) for p in self.disclosure.embargoed)]
            shown["findings"] = list(map(self._finding, public[:_MOST_FINDINGS]))
            shown["more"] = len(public[_MOST_FINDINGS:])
            # A reply would tell of an embargoed flaw that one of its findings lies on.
            may_quote &= len(public) == len(found)
        shown |= self._words(name, answer, stored) if may_quote else {}
        if target := self.targets.get(name):
            steps = self.transcripts[run].of(target, replies=may_quote)
            shown["steps"] = [[without_folders(k), self.texts.add(text)] for k, text in steps]
        return {key: value for key, value in shown.items() if value}

    def of(self, row: BenchEntry) -> list[dict[str, Any]]:
        """For each run. A text is given by its index, and what is empty is left out."""
        return [self._on(row.finding_id, run) for run in range(len(self._by_row[row.finding_id]))]
