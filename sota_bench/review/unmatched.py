"""A release's findings outside the key, as rows to review. They may be undisclosed flaws."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry, Prediction, sparse_row
from sota_bench.core.units import DRAFT, is_draft, live_rows, scored_rows
from sota_bench.corpus import vault
from sota_bench.findings import Finding
from sota_bench.release import Release
from sota_bench.release.jobs import Work
from sota_bench.release.selection import Selection
from sota_bench.review import adjudication
from sota_bench.review.log import Entry
from sota_bench.review.plan import Plan
from sota_bench.review.review import Review
from sota_bench.review.state import State, Stored
from sota_bench.runs.modules import importing_from
from sota_bench.source.outline import outline
from sota_bench.source.places import Place, places_of
from sota_bench.storage.files import StrPath, ignore_in_git
from sota_bench.storage.layout import slice_folder, system_folder
from sota_bench.systems.recorded import RecordedSystem


def _findings(
    release: Release, selection: Selection, task: ListsFlaws
) -> Iterator[tuple[str, BenchEntry, Finding]]:
    """Each with its system, and a row of its tree."""
    work = Work(release.settings, release.workspace, call=False)
    with importing_from(release.workspace), warnings.catch_warnings(action="ignore"):
        runs = [(run.system.name, run.answers(run.job.read())) for run in work.runs(selection)]
        for system in selection.systems:
            if isinstance(system, RecordedSystem):
                recorded = system.recorded(selection.everything, work.setup(selection))
                runs += [(system.name, answers) for answers in recorded]
    for name, answers in runs:
        asked = (each for each in answers.items() if each[0] in selection.targets)
        ungraded = {row: answer for row, answer in asked if not isinstance(answer, Prediction)}
        for row, finding in task.unmatched(scored_rows(selection.everything), ungraded):
            yield name, row, finding


def _place(finding: Finding, files: Mapping[str, str]) -> Place | None:
    """The function or block that it points at, if the tree has its line."""
    path, line = finding.path or "", finding.line or 0
    if path.startswith("/"):
        path = max((each for each in files if path.endswith(f"/{each}")), key=len, default="")
    if path not in files or not 0 < line <= (code := outline(path, files[path])).whole.last:
        return None
    return Place(path, *code.around(line)[:2])


def _row(tree: BenchEntry, place: Place, said: Sequence[tuple[str, Finding]]) -> BenchEntry:
    told = (f"{system}, line {each.line}: {each.message or each.rule}" for system, each in said)
    where = [tree.repo, tree.commit_sha, tree.source, tree.vertical, place]
    return sparse_row(
        **{name: getattr(tree, name) for name in ("task", "vertical", "repo", "commit_sha")},
        **{name: getattr(tree, name) for name in ("source", "group", "split")},
        finding_id=f"unmatched-{digest(where)[:12]}",
        ground_truth="undecidable",
        verified_state=DRAFT,
        file=place.path,
        line=place.first,
        end_line=place.last,
        places=[str(place)],
        cwe=list(dict.fromkeys(cwe for _, each in said for cwe in each.cwes[:1])),
        # Not in `fp_killer` or `notes`, which the leak check looks for: a scanner's message also
        # stands in its rules, and any text may name a public advisory.
        realized_outcome="\n".join(dict.fromkeys(told)),
    )


class UnmatchedReview(Review):
    """Its rows and decisions stay under runs/, and what it confirms goes to the vault."""

    _follows_renames = False

    def __init__(self, dataset: StrPath, workspace: StrPath, release: Release) -> None:
        super().__init__(dataset, workspace, release)
        self._now()  # its errors are about how it was opened
        self._result = None  # these rows move no delta
        # The journals beside the decisions hold the same text.
        ignore_in_git(slice_folder(self.workspace, self.slice.name))

    @property
    def _title(self) -> str:
        return f"{self.slice.name}, unmatched findings"

    @property
    def _folder(self) -> Path:
        return system_folder(self.workspace, self._named.name, "(unmatched)")

    @property
    def _notebook_folder(self) -> Path:
        return self._folder

    def _check_sheet(self, path: Path) -> None:
        private, path = self._folder.parent, path.resolve()
        if path.is_relative_to(self.workspace.resolve()) and private.resolve() not in path.parents:
            raise ValueError(f"unmatched findings stay private; keep their sheet in {private}")

    @cached_property
    def _proposed(self) -> list[BenchEntry]:
        if not (self.release and self._result):
            raise ValueError(f"the release has not run on {self.slice.name}")
        selection = self._result.selection
        if not isinstance(task := selection.task, ListsFlaws):
            raise ValueError(f"{self.slice.name} is no audit, so it has no unmatched findings")
        drafts = list(filter(is_draft, live_rows(selection.everything)))
        trees, found, nowhere = {}, defaultdict(list), 0
        for system, row, finding in _findings(self.release, selection, task):
            if (tree := row.finding_id) not in trees:
                trees[tree] = row, row.source or self._clones.files(row.repo, row.commit_sha)
            own = (each for each in drafts if each.commit_sha == row.commit_sha)
            if any(place.holds(finding) for each in own for place in places_of(each)):
                continue  # a published flaw, which the slice's own review offers
            if place := _place(finding, trees[tree][1]):
                found[tree, place].append((system, finding))
            nowhere += not place
        if nowhere:
            warnings.warn(f"{nowhere} unmatched findings name no line of the code", stacklevel=2)
        return [_row(trees[tree][0], place, said) for (tree, place), said in found.items()]

    def _read(self) -> Stored:
        return Stored(self._named, self._proposed)

    def _is_applied(self, state: State, entry: Entry) -> bool:
        return any(row.finding_id == entry.row for row in vault.held_rows(self.workspace))

    def _confirmed(self, state: State) -> Iterator[BenchEntry]:
        for name in state.reviewed():
            decision = adjudication.settled(standing := state.standing(name))
            if decision and decision.label == "vuln":
                row = adjudication.decided(state.rows[name], decision)
                reasons = (each.decision.reason for each in standing if each.decision)
                told = "\n".join(filter(None, [row.realized_outcome, *reasons]))
                signed = adjudication.signed(row, standing, with_reasons=False)
                yield replace(signed, realized_outcome=told, embargo=True)

    def _plan(self) -> Plan:
        """The confirmed rows that the vault lacks, or holds in an earlier form."""
        held = vault.held_rows(self.workspace)
        return Plan([row for row in self._confirmed(self._now()) if row not in held], {})

    def apply(self) -> list[BenchEntry]:
        """Put the confirmed rows in the vault. The slice stays as it is. Gives those rows."""
        if new := self.pending():
            vault.hold(new, self.workspace)
        return new
