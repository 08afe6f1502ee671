"""Which rows of a slice count for a release's model."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.digests import digest
from sota_bench.core.rows import Answers, BenchEntry, column, is_live, where, where_scored
from sota_bench.core.targets import Target
from sota_bench.core.task import Context, Task
from sota_bench.core.units import DRAFT, is_draft, scored_rows
from sota_bench.corpus.ledger import version_of
from sota_bench.formats.slices import Slice, refuse_only_drafts
from sota_bench.grading import Grader, by_unit, graded, units_of
from sota_bench.provenance import filter_by_evidence_cutoff
from sota_bench.release.settings import ReleaseFile
from sota_bench.slices.blinding import identities
from sota_bench.slices.content_hash import fingerprint_dataset
from sota_bench.slices.validation import leaks_across_splits
from sota_bench.storage.registry import SliceFile
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem
from sota_bench.systems.strategy import StrategySystem
from sota_bench.text.plurals import counted


@dataclass(frozen=True)
class Memory:
    """What the memory control found, when models were asked for flaws with no code to read."""

    #: The ids of the flaws that a model named.
    recalled: frozenset[str]
    #: How many flaws it could have named.
    flaws: int
    #: How many trees it is to be asked about, over all models, and how many have a reply.
    trees: int
    answered: int


class AllRecalledError(ValueError):
    """The memory control has left no flaw to score."""


@dataclass(frozen=True)
class Selection:
    """The rows of a slice that count in a release.

    Scores are taken on `rows`. `eligible` has the other splits too, if those are asked about.
    `contamination` says why a model may have seen the rows.
    """

    slice: SliceFile
    everything: Slice = field(repr=False)
    eligible: Sequence[BenchEntry] = field(repr=False)
    rows: Sequence[BenchEntry] = field(repr=False)
    left_out: dict[str, int]
    contamination: str | None
    #: Naive first.
    systems: list[BaseSystem] = field(repr=False)
    #: The rows that the memory control set aside. They are asked about, but do not count.
    recalled: Sequence[BenchEntry] = field(repr=False)
    memory: Memory | None
    after_the_fact: bool = False
    #: The slice as the release file writes it.
    given: str = ""

    @property
    def asked(self) -> Sequence[BenchEntry]:
        return [*self.eligible, *self.recalled] if self.recalled else self.eligible

    @property
    def is_drafted(self) -> bool:
        """Whether its rows are drafts that `with_drafts` has taken for flaws."""
        return all(row.verified_state == DRAFT for row in self.rows)

    @property
    def task(self) -> Task:
        return self.everything.task

    @cached_property
    def targets(self) -> dict[str, Target]:
        """By row, the target of each row that is asked about."""
        asked = set(column(self.asked, "finding_id"))
        return {k: t for k, t in identities(self.task, self.everything).items() if k in asked}

    @cached_property
    def dataset_hash(self) -> str:
        return fingerprint_dataset(self.rows)

    @cached_property
    def version(self) -> int | None:
        return None if self.everything.is_derived else version_of(self.slice, self.everything)

    @cached_property
    def grader(self) -> Grader:
        """The grader of the rows that count."""
        return Grader(self.rows, self.task)

    @cached_property
    def eligible_grader(self) -> Grader:
        is_same = len(self.eligible) == len(self.rows)
        return self.grader if is_same else Grader(self.eligible, self.task)

    def graded(
        self, answers: Mapping[str, Any], rows: Sequence[BenchEntry], context: Context
    ) -> tuple[Answers, Mapping[str, str]]:
        """Grade one run on some rows. A finding on any other row of the slice takes no rank."""
        if not (wanted := set(column(rows, "finding_id"))).issuperset(answers):
            answers = {name: answer for name, answer in answers.items() if name in wanted}
        return graded(self.task, self.everything, answers, context)

    def amended(self, **facts: Any) -> Self:
        """A copy with the same rows and other facts. Unlike `replace`, it keeps what is cached."""
        vars(copied := copy(self)).update(facts)
        return copied

    def unsampled(self, settings: ReleaseFile) -> "Selection":
        """The selection that a release with no `sample` would have."""
        whole = settings.model_copy(update={"sample": None})
        return select(self.everything, whole, self.systems, self.memory)

    @property
    def notes(self) -> list[str]:
        """What the cutoff and the other filters did."""
        counts = "; ".join(f"{count} {why}" for why, count in self.left_out.items())
        return [
            *[f"possibly contaminated: {self.contamination}."] * bool(self.contamination),
            *[f"scored on {counted(len(self.rows), 'row')}. Left out: {counts}."] * bool(counts),
        ]


def _in_split(rows: Sequence[BenchEntry], split: str | None) -> Sequence[BenchEntry]:
    return rows if split is None else where(rows, column(rows, "split") == split)


def _after_cutoff(
    rows: Sequence[BenchEntry], split: str | None, settings: ReleaseFile
) -> tuple[Sequence[BenchEntry], str | None]:
    """The rows to ask about, and why the model may have seen them."""
    if settings.model_cutoff is None:
        return rows, "the model's training cutoff is not given"
    newer = list(filter_by_evidence_cutoff(rows, settings.model_cutoff).eligible)
    if not _in_split(newer, split):
        return rows, f"no row is dated after the cutoff, {settings.model_cutoff}, so all are scored"
    older = len(_in_split(rows, split)) - len(_in_split(newer, split))
    if older and settings.keep_older_rows:
        return rows, f"{older} rows that are undated or not after the cutoff are kept"
    return newer, None


def _sampled(rows: Sequence[BenchEntry], size: int) -> Sequence[BenchEntry]:
    """Chosen by hash, so that nobody picks them, and a larger sample holds the smaller one."""
    units = sorted(units_of(rows), key=lambda unit: digest(unit[0].pair_id or unit[0].finding_id))
    chosen = {row.finding_id for unit in units[:size] for row in unit}
    return [row for row in rows if row.finding_id in chosen]


def _after_control(
    rows: Sequence[BenchEntry], memory: Memory | None, settings: ReleaseFile
) -> tuple[Sequence[BenchEntry], str | None]:
    """The rows to set aside, with their twins, and why a model may remember the others."""
    if memory is None:
        return [], None
    units = (unit for unit in units_of(rows) if unit[0].finding_id in memory.recalled)
    if (recalled := [row for unit in units for row in unit]) and settings.keep_recalled_rows:
        return [], f"{len(memory.recalled)} flaws that a model named without the code are kept"
    if missing := memory.trees - memory.answered:
        return recalled, (
            f"the memory control has no answer for {missing} of {memory.trees} trees, and "
            "`sota-bench run FILE --system memory` asks it"
        )
    return recalled, None


def _shown_to_all(
    rows: Sequence[BenchEntry], task: Task, systems: list[BaseSystem]
) -> Sequence[BenchEntry]:
    """A flaw that the plain call is not shown would be a free win for an agent."""
    has_plain_call = any(isinstance(s, StrategySystem) or s.fetch_source for s in systems)
    if not (has_plain_call and isinstance(task, ListsFlaws)):
        return rows
    if not (shown := _without(rows, task.unshown(rows))):
        raise ValueError("every flaw is in a file that the plain call is not shown, such as a test")
    return shown


def _without(rows: Sequence[BenchEntry], others: Sequence[BenchEntry]) -> Sequence[BenchEntry]:
    names = {row.finding_id for row in others}
    return [row for row in rows if row.finding_id not in names] if names else rows


def with_drafts(everything: Slice) -> Slice:
    """A slice that has only drafts, as if all were confirmed. Any other is given as it is.

    Systems can then run on the drafts' trees, so that one review holds their findings too.
    """
    if scored_rows(everything) or not any(map(is_draft, everything)):
        return everything
    rows = (replace(row, ground_truth="vuln") if is_draft(row) else row for row in everything)
    return Slice(rows, everything.file, everything.task)


def select(
    everything: Slice,
    settings: ReleaseFile,
    systems: list[BaseSystem],
    memory: Memory | None = None,
) -> Selection:
    found = everything.file
    live, scored = where(everything, is_live(everything)), where_scored(everything)
    refuse_only_drafts(everything)
    drafts = sum(map(is_draft, where(live, column(live, "verified_state") == DRAFT)))
    by_unit(scored)  # refuses broken twins before any call is paid for
    split = found.registration.headline_split if found.registration else None
    if split and (leaks := leaks_across_splits(scored)):
        raise ValueError(f"{leaks[0]} (in {found.path})")
    shown = _shown_to_all(scored, everything.task, systems)
    eligible, contamination = _after_cutoff(shown, split, settings)
    if not (rows := _in_split(eligible, split)):
        raise ValueError(f"{found.path} has no row to score")
    recalled, unchecked = _after_control(rows, memory, settings)
    if len(recalled) == len(rows):
        raise AllRecalledError(
            f"the model named every flaw of {found.name} without seeing the code, so none is left "
            "to test a system on. Use newer or private flaws, or set keep_recalled_rows = true to "
            "score them anyway, marked as possibly contaminated"
        )
    withheld = "embargoed, superseded or excluded"
    if everything.is_derived:
        withheld = "not prepared, refused or withheld"
    left_out = {
        withheld: len(everything) - len(live),
        "out of scope, won't fix or undecidable": len(live) - len(scored) - drafts,
        "drafts that wait for review": drafts,
        "in files that the plain call is not shown": len(scored) - len(shown),
        "undated or not after the cutoff": len(shown) - len(eligible),
        f"outside the {split} split": len(eligible) - len(rows),
        "named by the model without seeing the code": len(recalled),
    }
    is_paid_for = not all(isinstance(s, RecordedSystem) or s.is_rule_based for s in systems)
    eligible = _without(rows if is_paid_for and not settings.all_splits else eligible, recalled)
    rows = _without(rows, recalled)
    if settings.sample:
        eligible, recalled = _sampled(rows, settings.sample), []
        left_out["not in the sample"], rows = len(rows) - len(eligible), eligible
    reasons = {why: count for why, count in left_out.items() if count}
    return Selection(
        found,
        everything,
        eligible,
        rows,
        reasons,
        "; ".join(filter(None, [contamination or settings.missing_cutoffs, unchecked])) or None,
        systems,
        recalled,
        memory,
    )
