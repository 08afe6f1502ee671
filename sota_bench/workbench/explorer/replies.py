"""What an open row shows of one system's answers. A `line` is one of the table of answers."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.rows import BenchEntry, is_set, where
from sota_bench.findings import Finding
from sota_bench.release.answers import SPENT
from sota_bench.release.results import Release
from sota_bench.runs.failures import CAUSES
from sota_bench.source.places import places_of
from sota_bench.storage.layout import run_file, system_folder
from sota_bench.text.plurals import counted
from sota_bench.workbench.explorer.texts import Pool, without_folders
from sota_bench.workbench.explorer.transcripts import Transcripts
from sota_bench.workbench.frames import primary_slice

_LONGEST_REPLY, _LONGEST_NOTE, _MOST_FINDINGS = 4000, 600, 12


def _figures(line: Any) -> Iterator[str]:
    if line.score is not None:
        yield f"{line.score:.0%} likely to be vulnerable"
    if line.predicted_cvss_score is not None:
        yield f"CVSS {line.predicted_cvss_score:.1f}"
    elif line.predicted_cvss_band:
        yield f"Severity {line.predicted_cvss_band}"
    if line.counted and 0 < line.counted[0] < 1:
        yield f"Flagged in {line.counted[0]:.0%} of its scans"
    if line.judged and line.judged[0]:
        own, known = line.judged
        judged = f", {known} of them the known flaw" if known else ""
        yield f"{counted(own, 'finding')} on this twin alone{judged} (judged by a model)"
    match line.value:
        case {"rank": int(rank)}:
            yield f"Number {rank} in its list"


def _grounds(line: Any) -> Iterator[str]:
    named = {"Findings": line.finding_names, "Decisions": line.decisions, "Evidence": line.evidence}
    yield from (f"{title}: {', '.join(names)}" for title, names in named.items() if names)
    if line.value is not None:
        yield f"Answer: {line.value}"


def _described(findings: Sequence[Finding], reply: str | None) -> Sequence[Finding]:
    """A strategy's findings keep their descriptions only in its reply."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        given = json.loads(reply or "")["findings"]
        return [
            replace(each, message=each.message or str(record.get("description") or ""))
            for each, record in zip(findings, given, strict=True)
        ]
    return findings


class Replies:
    """One system's answers on some rows of the primary slice, without what a page leaves out.

    `targets` has each row's id in the journals. It is empty if the journals are not to be shown.
    """

    def __init__(
        self,
        release: Release,
        system: str,
        rows: Sequence[BenchEntry],
        targets: Mapping[str, str],
        pool: Pool,
    ) -> None:
        answered = primary_slice(release).systems[system]
        selection, table = answered.selection, answered.table
        self._targets, self._pool = targets, pool
        self._is_audit = isinstance(selection.task, ListsFlaws)
        self._may_quote = not (self._is_audit or release.settings.shared)
        embargoed = where(selection.everything, is_set(selection.everything, "embargo"))
        self._embargoed = [at for row in embargoed for at in places_of(row)]
        lines = table[table["finding_id"].isin([row.finding_id for row in rows])].astype(object)
        self._lines = defaultdict(list)
        for line in lines.where(lines.notna(), None).itertuples():
            self._lines[line.finding_id].append(line)
        own_name = release.settings.own_name(system)
        folder = system_folder(release.workspace, selection.slice.name, own_name)
        self._transcripts = {
            repeat: Transcripts(
                run_file(folder, answered.origin.fingerprint, repeat), targets.values()
            )
            for repeat in range(1, answered.repeats + 1)
            if targets
        }

    def _finding(self, finding: Finding) -> list[Any]:
        said = ": ".join(filter(None, (finding.rule, finding.message)))
        note = self._pool.add_text(said, _LONGEST_NOTE) if said and self._may_quote else None
        path = without_folders(finding.path or "")[:200]
        return [path, finding.line, ", ".join(finding.cwes[:5]), note]

    def _words(self, line: Any, raw_reply: str | None) -> dict[str, Any]:
        cause = CAUSES.get(line.failure_cause)
        texts = {
            "error": without_folders(line.error or (cause.summary if cause else "")),
            "reason": without_folders(line.reason or ""),
            "reply": line.reply or raw_reply,
        }
        pooled = {key: self._pool.add_text(x, _LONGEST_REPLY) for key, x in texts.items() if x}
        return pooled | {"grounds": [self._pool.add_text(x, _LONGEST_NOTE) for x in _grounds(line)]}

    def _record(self, line: Any) -> dict[str, Any]:
        target = self._targets.get(line.finding_id)
        raw_reply = line.raw_reply if target else None
        found = [] if self._is_audit else _described(line.findings or [], raw_reply)
        public = [each for each in found if not any(at.holds(each) for at in self._embargoed)]
        # A reply would tell of an embargoed flaw that one of its findings lies on.
        may_quote = self._may_quote and len(public) == len(found)
        steps = self._transcripts[line.repeat].of(target, replies=may_quote) if target else []
        record = {
            "figures": list(_figures(line)),
            # The text of a study whose findings a model judged is our importer's, and not a reply.
            "is_summary": bool(line.judged),
            **{key: float(f"{getattr(line, key) or 0:.6g}") for key in SPENT},
            "findings": list(map(self._finding, public[:_MOST_FINDINGS])),
            "more": len(public[_MOST_FINDINGS:]),
            **(self._words(line, raw_reply) if may_quote else {}),
            "steps": [[without_folders(title), self._pool.add_text(text)] for title, text in steps],
        }
        return {key: value for key, value in record.items() if value}

    def of(self, row: BenchEntry) -> list[dict[str, Any]]:
        """A record for each run. A text is given by its index, and what is empty is left out."""
        return list(map(self._record, self._lines[row.finding_id]))

    def words(self, row: BenchEntry) -> str:
        """The first run's reply, or if that is JSON, the descriptions of its findings."""
        answer, texts = self.of(row)[0], self._pool.values
        text = texts[answer.get("reply", 0)] or ""
        if text.lstrip().startswith(("{", "[", "```")) or text in ("true", "false"):
            return " ".join(texts[note] for *_, note in answer.get("findings", ()) if note)
        return text
