"""The ceiling and the floor. They depend on no system, so their grades are recorded and shipped."""

import datetime
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from operator import ge
from pathlib import Path
from typing import Literal

from sota_bench.core.context import Limits
from sota_bench.core.digests import digest, slug
from sota_bench.storage.files import json_lines, jsonl_text, reading, write_atomically
from sota_bench.storage.layout import bounds_journal
from sota_bench.storage.registry import EMBEDDED
from sota_bench.storage.settings import Settings, validated
from sota_bench.tasks.repair.case import Evaluation, RepairCase
from sota_bench.tasks.repair.evaluation import CEILING, FLOOR, bounds_of, evaluate

_FOLDER = Path("datasets", "evidence", "bounds")
_EXPECTED = {CEILING: True, FLOOR: False}

#: Grades patches, by case id, here and now.
Grade = Callable[[Collection[RepairCase], Mapping[str, str]], dict[str, Evaluation]]


class RecordedGrade(Settings):
    """One line of a file in datasets/evidence/bounds."""

    format_version: Literal[1]
    #: The digest of all that the grade depends on.
    key: str
    case: str
    bound: str
    date: datetime.date
    evaluation: Evaluation


@dataclass(frozen=True)
class Bounds:
    """By bound and case id, the evaluations. `note` says how many of them were recorded."""

    evaluations: dict[str, dict[str, Evaluation]]
    note: str = ""


def record_key(case: RepairCase, patch: str) -> str:
    # A kind of case that is judged by code of ours gives that code's digest.
    return digest([case.digest, case._grader_version, getattr(case, "_judge_digest", ""), patch])


def _runtime(case: RepairCase) -> str:
    """Cases that run on the same packages and tests name them. Any other has its own."""
    return getattr(case, "_runtime", case.id)


def _read_records(workspace: Path) -> Iterator[RecordedGrade]:
    for root in (EMBEDDED, workspace):
        for file in sorted((root / _FOLDER).glob("*.jsonl")):
            with reading(file) as lines:
                try:
                    yield from (validated(RecordedGrade, line, n) for n, line in json_lines(lines))
                except ValueError as error:
                    remedy = "remove the file, or make it again with sota-bench record"
                    raise ValueError(f"{error}; {remedy}") from None


def _records_for(
    cases: Mapping[str, RepairCase], workspace: Path, limits: Limits
) -> dict[tuple[str, str], RecordedGrade]:
    """By bound and case id. They were made under the default limits, and hold for wider ones."""
    if not all(map(ge, astuple(replace(limits, sandbox=True)), astuple(Limits()))):
        return {}
    stored = {each.key: each for each in _read_records(workspace)}
    return {
        (bound, name): stored[key]
        for bound, patches in bounds_of(cases.values()).items()
        for name, patch in patches.items()
        if (key := record_key(cases[name], patch)) in stored
    }


def grade_bounds(
    cases: Collection[RepairCase], grade: Grade, workspace: Path, limits: Limits
) -> Bounds:
    """Take the recorded grades, and grade only what has no record or puts one to the test.

    One true fix for each runtime, and one empty patch, are always graded here. If such a grade is
    not the recorded one, this machine differs, and none of that runtime's records is used.
    """
    by_id, patches = {case.id: case for case in cases}, bounds_of(cases)
    runtimes = {case.id: _runtime(case) for case in cases}
    records = _records_for(by_id, workspace, limits)

    def graded_here(recorded: Collection[tuple[str, str]]) -> dict[tuple[str, str], Evaluation]:
        found: dict[tuple[str, str], Evaluation] = {}
        for bound, each in patches.items():
            if wanted := {k: patch for k, patch in each.items() if (bound, k) not in recorded}:
                graded = grade([by_id[name] for name in wanted], wanted)
                found |= {(bound, name): evaluation for name, evaluation in graded.items()}
        return found

    sample: dict[tuple[str, str], tuple[str, str]] = {}
    for bound, name in records:
        sample.setdefault((bound, runtimes[name] if bound == CEILING else ""), (bound, name))
    checks = {key: records.pop(key).evaluation for key in sample.values()}
    found = graded_here(records)
    if differing := [key for key, was in checks.items() if found[key].outcome != was.outcome]:
        (bound, name), suspect = differing[0], {runtimes[name] for _, name in differing}
        here = found[bound, name]
        warnings.warn(
            f"{name} {bound} was recorded as {checks[bound, name].outcome}, but is {here.outcome} "
            f"here ({here.reason}). Check this machine's sandbox and packages before you judge "
            f"any patch for {', '.join(sorted(suspect))}",
            stacklevel=2,
        )
        records = {key: each for key, each in records.items() if runtimes[key[1]] not in suspect}
        found = graded_here(records)
    note = ""
    if records:
        note = (
            f"{len(records)} grades of true fixes and empty patches were recorded on "
            f"{max(each.date for each in records.values())} for the same cases and grader, and "
            f"{len(found)} were graded here."
        )
    found |= {key: each.evaluation for key, each in records.items()}
    return Bounds({bound: {name: found[bound, name] for name in by_id} for bound in patches}, note)


def record_bounds(name: str, cases: Sequence[RepairCase], workspace: Path, jobs: int = 1) -> Path:
    """Grade the true fix and the empty patch of every case, and write the slice's records."""
    patches, lines = bounds_of(cases), []
    keys = {
        (bound, case.id): record_key(case, each[case.id])
        for bound, each in patches.items()
        for case in cases
    }
    # It resumes, but never from the grades of another judge.
    journal = bounds_journal(workspace / "runs" / f"recording-{digest([*keys.values()])[:12]}")
    for bound, each in patches.items():
        for case, found in evaluate(cases, each, journal, jobs=jobs).items():
            if found.outcome == "harness_error" or (found.outcome == "fixed") != _EXPECTED[bound]:
                raise ValueError(
                    f"nothing was recorded: {case} {bound} is {found.outcome} ({found.reason}). "
                    f"If this machine is at fault, remove {journal} and try again"
                )
            head = {"format_version": 1, "key": keys[bound, case], "case": case, "bound": bound}
            evaluation = asdict(replace(found, log=""))
            lines.append(head | {"date": str(datetime.date.today()), "evaluation": evaluation})
    write_atomically(path := workspace / _FOLDER / f"{slug(name)}.jsonl", jsonl_text(lines))
    return path
