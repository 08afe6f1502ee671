"""The grader: one outcome for a patch."""

import os
import time
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sota_bench.core.context import Limits
from sota_bench.core.rows import PatchOutcome, Prediction
from sota_bench.core.task import Context
from sota_bench.replies.predictions import patch_prediction
from sota_bench.runs.cluster import connected
from sota_bench.runs.journal import Entry
from sota_bench.runs.sandbox import require_sandbox
from sota_bench.storage.layout import evaluation_journal, slice_folder
from sota_bench.tasks.repair.case import GRADER_VERSION, Evaluation, Hidden, Patch, RepairCase
from sota_bench.tasks.repair.patches import NotAppliedError
from sota_bench.tasks.repair.pytest_run import Tested
from sota_bench.tasks.repair.steps import call_key, failure, run_step

NO_PATCH = Evaluation("did_not_apply", "no patch")
_Name = TypeVar("_Name")


def _printable(text: str) -> str:
    """Patched code chooses some of these characters."""
    return "".join(each if each.isprintable() or each in "\n\t" else "?" for each in text)


def _first_of(failures: Mapping[str, str]) -> str:
    (test, status), *others = failures.items()
    return f"{status}: {test[:200]}" + (f", and {len(others)} more" if others else "")


def _verdict(baseline: Tested, hidden: Hidden | None) -> tuple[PatchOutcome, str]:
    if tampering := baseline.tampering or (hidden and hidden.security.tampering):
        return "tampered", tampering
    if hidden is None or hidden.security.timed_out:
        return "timed_out", "the tests did not end within the time limit"
    broken = baseline.failures | hidden.guards.failures
    unfixed = hidden.security.failures
    failures = (unfixed | broken).items()
    if late := {test: s for test, s in failures if s == "timeout" and test not in hidden.hanging}:
        return "timed_out", _first_of(late)
    if broken:
        return "broke_baseline", _first_of(broken)
    if unfixed:
        return "still_vulnerable", _first_of(unfixed)
    if not (baseline.statuses and hidden.security.statuses):
        raise ValueError("the case has no baseline test, or no security test")
    return "fixed", "every required test passed"


def evaluate_patch(case: RepairCase, patch: str, limits: Limits = Limits()) -> Evaluation:
    """Grade a reply that holds a diff. It raises only if the harness fails, never for the patch."""
    require_sandbox(limits)
    try:
        changes, restored = case._admitted(patch)
    except NotAppliedError as error:
        return Evaluation("did_not_apply", _printable(str(error)))
    baseline, hidden = case._all_tests(changes, limits)
    outcome, reason = _verdict(baseline, hidden)
    if restored:
        outcome = "fixed" if outcome == "fixed" else "tampered"
        reason += f"; restored {', '.join(restored[:3])}{' and more' * (len(restored) > 3)}"
    log, security = f"Baseline tests: {baseline.log}\n", None
    if hidden:
        statuses = {**hidden.security.statuses, **hidden.guards.statuses}
        both = replace(hidden.security, statuses=statuses)
        log, security = f"{log}\nHidden tests: {both.log}\n", both.counts
    return Evaluation(
        outcome, _printable(reason), _printable(log), restored, baseline.counts, security
    )


def baseline_feedback(case: RepairCase, patch: str, limits: Limits = Limits()) -> tuple[bool, str]:
    """Whether the patch applies and keeps the baseline, and a short log that a system may see."""
    require_sandbox(limits)
    try:
        changes, restored = case._admitted(patch)
    except NotAppliedError as error:
        return False, case._blinded(_printable(f"The patch does not apply: {error}"))
    tested = case._baseline(changes, limits)
    log = f"Changes to {', '.join(restored[:10])} were undone.\n" * bool(restored) + tested.log
    passed = not (tested.failures or tested.tampering or tested.timed_out)
    return passed, case._blinded(_printable(log))


def _answer(patch: Patch, limits: Limits) -> dict[str, Any]:
    """If this raises, the runner stores the error, and the next run tries again."""
    start = time.perf_counter()
    found = replace(evaluate_patch(*patch, limits), seconds=round(time.perf_counter() - start, 3))
    return {"format_version": 1, "evaluation": asdict(found)}


def _evaluation(entry: Entry) -> Evaluation:
    match entry:
        case {"answer": {"format_version": 1, "evaluation": dict(fields)}}:
            return Evaluation(**fields)
        case {"answer": _}:
            raise ValueError("the stored grades are from a newer sota_bench; upgrade it")
    return Evaluation("harness_error", _printable(failure(entry)))


def evaluate(
    patches: Mapping[_Name, Patch],
    journal: Path,
    *,
    limits: Limits = Limits(),
    jobs: int = 1,
    executor: Executor | None = None,
    call: bool = True,
    version: int | None = None,
) -> dict[_Name, Evaluation]:
    """Grade each patch, unless the journal has a grade for the same case, patch and limits.

    With `call=False` nothing is run. `version` then reads what an earlier grader stored.
    """
    keys = {}
    for name, (case, text) in patches.items():
        grader = version or case._grader_version  # the keys of version 1 name no version
        keys[name] = call_key(case.id, limits, case.digest, text, *[str(grader)] * (grader > 1))
    calls = {keys[name]: partial(_answer, patch, limits) for name, patch in patches.items()}
    entries = run_step("evaluate", calls, journal, jobs, executor, call)
    return {name: _evaluation(entries[key]) for name, key in keys.items()}


def evaluate_in_release(
    patches: Mapping[_Name, Patch], context: Context
) -> dict[_Name, Evaluation]:
    """As `evaluate`, with the slice's own journal. A cluster is joined only if there is work."""
    journal = evaluation_journal(slice_folder(context.workspace, context.slice))
    grade = partial(evaluate, patches, journal, limits=context.limits)
    found = grade(call=False)
    if not context.call:  # a stored release opens with the grades that it was given
        for version in range(GRADER_VERSION - 1, 0, -1):
            stored = grade(call=False, version=version)
            found |= {n: stored[n] for n in found if found[n].outcome == "harness_error"}
    elif any(each.outcome == "harness_error" for each in found.values()):
        with connected(context.scheduler, context.jobs, os.cpu_count()) as (executor, jobs):
            found = grade(jobs=jobs, executor=executor)
    if failed := [each for each in found.values() if each.outcome == "harness_error"]:
        problem = f"{len(failed)} patches could not be graded. The first error: {failed[0].reason}"
        if len(failed) == len(patches):
            raise ValueError(f"{context.slice}: {problem}")
        warnings.warn(problem, stacklevel=2)
    return found


def as_predictions(evaluations: Mapping[str, Evaluation]) -> list[Prediction]:
    return [patch_prediction(name, each.outcome) for name, each in evaluations.items()]
