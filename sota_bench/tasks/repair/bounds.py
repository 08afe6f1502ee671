"""The ceiling and the floor. They depend on no system, so their grades are recorded and shipped."""

import datetime
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, astuple, replace
from operator import ge
from pathlib import Path
from typing import Literal

from sota_bench.core.context import Limits
from sota_bench.core.digests import digest, slug
from sota_bench.storage.files import json_lines, jsonl_text, reading, write_atomically
from sota_bench.storage.layout import bounds_journal
from sota_bench.storage.registry import EMBEDDED
from sota_bench.storage.settings import Settings, validated
from sota_bench.tasks.repair.case import Evaluation, Patch, RepairCase
from sota_bench.tasks.repair.evaluation import evaluate

CEILING, FLOOR = "(ceiling: true fix)", "(floor: empty patch)"
_FOLDER = Path("datasets", "evidence", "bounds")
#: The name of a bound, and the id of a case.
_Key = tuple[str, str]


class RecordedGrade(Settings):
    """One line of a file in datasets/evidence/bounds."""

    format_version: Literal[1]
    #: The digest of all that the grade depends on.
    key: str
    case: str
    bound: str
    date: datetime.date
    evaluation: Evaluation


def bounds_of(cases: Collection[RepairCase]) -> dict[_Key, Patch]:
    fixes = {(CEILING, case.id): Patch(case, case.true_fix()) for case in cases}
    return fixes | {(FLOOR, case.id): Patch(case, "") for case in cases}


def is_suspect(name: str, found: Evaluation) -> bool:
    """Whether an agent's or a bound's grade points to a fault in the case or on this machine."""
    unexpected_for = FLOOR if found.outcome == "fixed" else CEILING
    return found.outcome == "harness_error" or name == unexpected_for


def _record_key(patch: Patch) -> str:
    case = patch.case
    return digest([case.digest, case._grader_version, case._judge_digest, patch.text])


def _read_records(workspace: Path) -> Iterator[RecordedGrade]:
    for root in (EMBEDDED, workspace):
        for file in sorted((root / _FOLDER).glob("*.jsonl")):
            with reading(file) as lines:
                try:
                    yield from (validated(RecordedGrade, line, n) for n, line in json_lines(lines))
                except ValueError as error:
                    remedy = "remove the file, or make it again with sota-bench record"
                    raise ValueError(f"{error}; {remedy}") from None


def grade_bounds(
    cases: Collection[RepairCase],
    grade: Callable[[Mapping[_Key, Patch]], dict[_Key, Evaluation]],
    workspace: Path,
    limits: Limits,
) -> tuple[dict[str, dict[str, Evaluation]], str]:
    """The grades by bound and case id, and a note on how many of them come from records.

    One true fix for each runtime, and one empty patch, are always graded here. If such a grade is
    not the recorded one, this machine differs, and none of that runtime's records is used.
    """
    patches, runtimes = bounds_of(cases), {case.id: case._runtime for case in cases}
    # Records are made under the default limits, and hold for wider ones.
    is_wide = all(map(ge, astuple(replace(limits, sandbox=True)), astuple(Limits())))
    stored = {each.key: each for each in _read_records(workspace)} if is_wide else {}
    records = {
        k: record for k, each in patches.items() if (record := stored.get(_record_key(each)))
    }
    sample: dict[str, _Key] = {}
    for bound, name in records:
        sample.setdefault(runtimes[name] if bound == CEILING else FLOOR, (bound, name))
    expected = {key: records.pop(key).evaluation.outcome for key in sample.values()}
    found = grade({key: each for key, each in patches.items() if key not in records})
    if differing := [key for key in expected if found[key].outcome != expected[key]]:
        (bound, name), suspect = differing[0], {runtimes[name] for _, name in differing}
        here = found[bound, name]
        warnings.warn(
            f"{name} {bound} was recorded as {expected[bound, name]}, but is {here.outcome} "
            f"here ({here.reason}). Check this machine's sandbox and packages before you judge "
            f"any patch for {', '.join(sorted(suspect))}",
            stacklevel=2,
        )
        records = {key: each for key, each in records.items() if runtimes[key[1]] not in suspect}
        found = grade({key: each for key, each in patches.items() if key not in records})
    note = ""
    if records:
        note = (
            f"{len(records)} grades of true fixes and empty patches were recorded on "
            f"{max(each.date for each in records.values())} for the same cases and grader, and "
            f"{len(found)} were graded here."
        )
    found |= {key: each.evaluation for key, each in records.items()}
    return {bound: {c.id: found[bound, c.id] for c in cases} for bound in (CEILING, FLOOR)}, note


def record_bounds(name: str, cases: Collection[RepairCase], workspace: Path, jobs: int = 1) -> Path:
    """Grade the true fix and the empty patch of every case, and write the slice's records."""
    patches, lines = bounds_of(cases), []
    keys = {key: _record_key(each) for key, each in patches.items()}
    # It resumes, but never from the grades of another judge.
    journal = bounds_journal(workspace / "runs" / f"recording-{digest([*keys.values()])[:12]}")
    for (bound, case), found in evaluate(patches, journal, jobs=jobs).items():
        if is_suspect(bound, found):
            raise ValueError(
                f"nothing was recorded: {case} {bound} is {found.outcome} ({found.reason}). "
                f"If this machine is at fault, remove {journal} and try again"
            )
        head = {"format_version": 1, "key": keys[bound, case], "case": case, "bound": bound}
        evaluation = asdict(replace(found, log=""))
        lines.append(head | {"date": str(datetime.date.today()), "evaluation": evaluation})
    write_atomically(path := workspace / _FOLDER / f"{slug(name)}.jsonl", jsonl_text(lines))
    return path
