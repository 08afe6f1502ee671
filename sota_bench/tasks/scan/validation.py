"""Faults in a folder of cases: in their form, their manifest, their evidence and their history."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product, starmap
from pathlib import Path

from sota_bench.formats.case_files import CompleteCase, Listed, Manifest, case_files
from sota_bench.storage.files import StrPath
from sota_bench.storage.git import FilesAt, has_commit, lineage_problem
from sota_bench.storage.repositories import Repositories, is_same_commit
from sota_bench.storage.settings import read_json

_CONTENT_CHECK = "introducing_commit_contains_vulnerable_pattern"


@dataclass(frozen=True)
class CasesStatus:
    """`unchecked` has the number of cases of each repository that no clone was given for."""

    cases: int
    problems: list[str]
    unchecked: dict[str, int]


def _listing(case: CompleteCase) -> Listed:
    return Listed.model_construct(
        id=case.id,
        severity=case.advisory.severity,
        title=case.advisory.title,
        vulnerability_class=case.expected_outcome.vulnerability_class,
        baseline_commit=case.timeline.baseline_commit,
        vulnerable_head=case.timeline.vulnerable_head,
        verification_status=case.verification.status,
        confidence=case.verification.confidence,
    )


def _manifest_problems(
    manifest: Manifest, names: Sequence[str], cases: Mapping[str, CompleteCase]
) -> Iterator[str]:
    listed = Counter(each.id for each in manifest.cases)
    if manifest.case_count != len(names):
        yield f"caseCount is {manifest.case_count}, but there are {len(names)} cases"
    yield from (f"{name} is not listed; add it" for name in names if name not in listed)
    yield from (f"{name} is listed but has no case.json" for name in listed if name not in names)
    yield from (f"{name} is listed {n} times; keep one" for name, n in listed.items() if n > 1)
    for entry in manifest.cases:
        if entry.id in cases:
            theirs, ours = (e.model_dump(by_alias=True) for e in (entry, _listing(cases[entry.id])))
            for key in (key for key in ours if theirs[key] != ours[key]):
                yield f"{key} of {entry.id} is {theirs[key]!r}, but {ours[key]!r} in its case.json"
    used = sorted({case.repository for case in cases.values()})
    is_whole = len(cases) == len(names)
    if is_whole and manifest.repositories is not None and sorted(manifest.repositories) != used:
        yield f"repositories must be those of the cases: {', '.join(used)}"


def _ancestry(case: CompleteCase) -> Iterator[tuple[str, str, str]]:
    """The name of each check that the timeline calls for, its ancestor and its descendant."""
    baseline, head = case.timeline.baseline_commit, case.timeline.vulnerable_head
    for intro in case.timeline.introducing_commits:
        yield "baseline_ancestor_of_intro", baseline, intro.sha
        yield "intro_ancestor_of_vulnerable_head", intro.sha, head
    yield "baseline_ancestor_of_vulnerable_head", baseline, head


def _timeline_problems(case: CompleteCase) -> Iterator[str]:
    timeline = case.timeline
    flawed = {timeline.vulnerable_head, *(each.sha for each in timeline.introducing_commits)}
    safe = {"baselineCommit": timeline.baseline_commit, "fixCommit": timeline.fix_commit}
    for key, commit in safe.items():
        if commit and any(is_same_commit(commit, each) for each in flawed):
            yield f"{key} is also given as a commit that has the flaw"


def _strict_problems(case: CompleteCase) -> Iterator[str]:
    verified = case.verification
    if (verified.status, verified.confidence) != ("pass", "high"):
        yield f"verification is {verified.status} with {verified.confidence} confidence, " + (
            "where --strict needs pass with high"
        )
    needed = list(_ancestry(case))
    recorded = [(each.name, each.ancestor, each.descendant) for each in verified.checks]
    for name, ancestor, descendant in (each for each in needed if each not in recorded):
        yield f"add the check {name} with ancestor {ancestor} and descendant {descendant}"
    intros = [each.sha for each in case.timeline.introducing_commits]
    for check in verified.checks:
        if not check.passed:
            yield f"the check {check.name} did not pass"
        cited = product(re.findall(r"\w+", check.details), intros)
        if check.name == _CONTENT_CHECK and not any(starmap(is_same_commit, cited)):
            yield f"the details of {check.name} must cite an introducing commit"


def _history_problems(case: CompleteCase, clone: Path) -> Iterator[str]:
    head, fix = case.timeline.vulnerable_head, case.timeline.fix_commit
    claimed = [(each.ancestor, each.descendant) for each in case.verification.checks if each.passed]
    given = [*(each[1:] for each in _ancestry(case)), (head, fix), *claimed]
    links = dict.fromkeys((older, newer) for older, newer in given if older and newer)
    commits = dict.fromkeys(commit for link in links for commit in link)
    absent = [commit for commit in commits if not has_commit(clone, commit)]
    yield from (f"{clone} lacks the commit {each}; correct it, or run git fetch" for each in absent)
    for older, newer in links:
        if {older, newer}.isdisjoint(absent) and (why := lineage_problem(clone, older, newer)):
            yield why
    if case.paths and head not in absent and not set(case.paths) & set(FilesAt(clone, head)):
        yield "no expected path is a file at vulnerableHead, so no scanner can detect it"


def validate_cases(
    folder: StrPath = "cases", *, repositories: Repositories | None = None, strict: bool = False
) -> CasesStatus:
    """Check the cases and their manifest, and their commits in the clones given. Never fetches."""
    files, repositories = case_files(folder), repositories or Repositories()
    cases, problems, unchecked = {}, [], Counter[str]()
    for file in files:
        try:
            cases[file.parent.name] = case = read_json(file, CompleteCase)
        except ValueError as error:
            problems.append(str(error))
            continue
        found = [*_timeline_problems(case), *(_strict_problems(case) if strict else ())]
        if case.id != file.parent.name:
            found.append(f"id is {case.id}; give the folder the same name")
        if clone := repositories.clone_of(case.repository):
            found += _history_problems(case, clone)
        else:
            unchecked[case.repository] += 1
        problems += (f"{each} (in {file})" for each in found)

    holder = files[0].parents[1]
    places = (holder / "manifest.json", holder / ".." / "manifest.json")
    if path := next(filter(Path.is_file, places), None):
        try:
            names = [file.parent.name for file in files]
            found = list(_manifest_problems(read_json(path, Manifest), names, cases))
            problems += (f"{each} (in {path})" for each in found)
        except ValueError as error:
            problems.append(str(error))
    elif strict:
        problems.append(f"--strict needs a manifest.json next to {holder}")
    else:
        warnings.warn(f"there is no manifest.json next to {holder} to check", stacklevel=2)
    return CasesStatus(len(files), problems, dict(unchecked))
