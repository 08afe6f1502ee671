"""Which rows of a slice count for a release's model."""

from dataclasses import dataclass, field
from functools import cached_property

from sota_bench.core.blinding import identities
from sota_bench.core.content_hash import fingerprint_dataset
from sota_bench.core.cutoff import filter_by_evidence_cutoff
from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.core.slips import slips_in
from sota_bench.core.targets import Target
from sota_bench.core.task import Task
from sota_bench.core.units import is_draft, live_rows, refuse_only_drafts, scored_rows, units_of
from sota_bench.core.validation import leaks_across_splits
from sota_bench.corpus.ledger import version_of
from sota_bench.formats.slices import Slice
from sota_bench.release.settings import ReleaseFile
from sota_bench.runs.system import System
from sota_bench.storage.registry import SliceFile


@dataclass(frozen=True)
class Selection:
    """The rows of a slice that count in a release.

    Systems are asked about `eligible`. The headline is taken on `rows`, which lacks any split that
    systems were developed on. `contamination` says why a model may have seen them.
    """

    slice: SliceFile
    everything: Slice = field(repr=False)
    eligible: list[BenchEntry] = field(repr=False)
    rows: list[BenchEntry] = field(repr=False)
    targets: dict[str, Target] = field(repr=False)
    dataset_hash: str
    left_out: dict[str, int]
    contamination: str | None
    version: int | None
    after_the_fact: bool
    #: Naive first.
    systems: list[System] = field(default_factory=list, repr=False)

    @property
    def task(self) -> Task:
        return self.everything.task

    @cached_property
    def slips(self) -> list[str]:
        return slips_in(self.everything)

    @property
    def notes(self) -> list[str]:
        """What the cutoff and the other filters did."""
        counts = "; ".join(f"{count} {why}" for why, count in self.left_out.items())
        return [
            *[f"possibly contaminated: {self.contamination}."] * bool(self.contamination),
            *[f"{len(self.rows)} rows count. Left out: {counts}."] * bool(counts),
        ]


def _in_split(rows: list[BenchEntry], split: str | None) -> list[BenchEntry]:
    return [row for row in rows if split in (None, row.split)]


def _after_cutoff(
    rows: list[BenchEntry], split: str | None, settings: ReleaseFile
) -> tuple[list[BenchEntry], str | None]:
    """The rows to ask about, and why the model may have seen them."""
    if settings.model_cutoff is None:
        return rows, "the model's training cutoff is not given" if settings.uses_a_model else None
    newer = list(filter_by_evidence_cutoff(rows, settings.model_cutoff).eligible)
    if not _in_split(newer, split):
        return rows, f"no row is dated after the cutoff, {settings.model_cutoff}, so all are scored"
    older = len(_in_split(rows, split)) - len(_in_split(newer, split))
    if older and settings.keep_older_rows:
        return rows, f"{older} rows that are undated or not after the cutoff are kept"
    return newer, None


def _sampled(rows: list[BenchEntry], size: int) -> list[BenchEntry]:
    """Chosen by hash, so that nobody picks them, and a larger sample holds the smaller one."""
    units = sorted(units_of(rows), key=lambda unit: digest(unit[0].pair_id or unit[0].finding_id))
    chosen = {row.finding_id for unit in units[:size] for row in unit}
    return [row for row in rows if row.finding_id in chosen]


def select(
    everything: Slice, settings: ReleaseFile, systems: list[System], after_the_fact: bool
) -> Selection:
    found = everything.file
    live, scored = live_rows(everything), scored_rows(everything)
    refuse_only_drafts(everything)
    drafts = sum(map(is_draft, live))
    units_of(scored)  # refuses broken twins before any call is paid for
    split = found.registration.headline_split if found.registration else None
    if split and (leaks := leaks_across_splits(scored)):
        raise ValueError(f"{leaks[0]} (in {found.path})")
    eligible, contamination = _after_cutoff(scored, split, settings)
    if not (rows := _in_split(eligible, split)):
        raise ValueError(f"{found.path} has no row to score")
    withheld = "embargoed, superseded or excluded"
    if everything.is_derived:
        withheld = "not prepared, refused or withheld"
    left_out = {
        withheld: len(everything) - len(live),
        "out of scope, won't fix or undecidable": len(live) - len(scored) - drafts,
        "drafts that wait for review": drafts,
        "undated or not after the cutoff": len(scored) - len(eligible),
        f"outside the {split} split": len(eligible) - len(rows),
    }
    if settings.sample:
        eligible = _sampled(rows, settings.sample)
        left_out["not in the sample"], rows = len(rows) - len(eligible), eligible
    counted = {why: count for why, count in left_out.items() if count}
    asked = {row.finding_id for row in eligible}
    targets = {k: t for k, t in identities(everything.task, everything).items() if k in asked}
    return Selection(
        found,
        everything,
        eligible,
        rows,
        targets,
        fingerprint_dataset(rows),
        counted,
        contamination,
        None if everything.is_derived else version_of(found, everything),
        after_the_fact,
        systems,
    )
