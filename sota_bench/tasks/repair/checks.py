"""Whether a case's tests can tell its fix from no fix, and which tests those are."""

import warnings
from collections.abc import Collection
from concurrent.futures import Executor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from sota_bench.core.context import Limits
from sota_bench.formats import vul4py
from sota_bench.runs.sandbox import require_sandbox
from sota_bench.storage.files import StrPath, json_text, write_atomically
from sota_bench.storage.layout import check_journal
from sota_bench.storage.settings import read_json, validated
from sota_bench.tasks.repair.case import GRADER_VERSION
from sota_bench.tasks.repair.catalog import case_folders
from sota_bench.tasks.repair.identities import by_recorded_id
from sota_bench.tasks.repair.pytest_run import Tested
from sota_bench.tasks.repair.real_case import Check, RealCase
from sota_bench.tasks.repair.steps import call_key, chosen, failure, run_step
from sota_bench.tasks.repair.trees import folders_of

_FAILING = ("failed", "error", "timeout", "unfinished")
_RUNS = {"func_vuln": "fv", "func_fixed": "ff", "exploit_vuln": "ev", "exploit_fixed": "ef"}


def _installed_copy(case: RealCase) -> Path | None:
    """Find a file of the fix that is also in site-packages, where no patch would reach it."""
    for name in (name for name in case._fix if name.endswith(".py") and name in case._tree):
        packages = [each for each in folders_of(name) if f"{each}/__init__.py" in case._tree]
        module = Path(name).relative_to(Path([name, *packages][-1]).parent)
        for site in case._environment().venv.glob("lib/*/site-packages"):
            if (site / module).exists():
                return module
    return None


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:300]


def _unreadable(tested: Tested) -> str:
    errors = [f"{name}: {_last_line(why)}" for name, why in tested.uncollected.items()]
    return errors[0] if errors else _last_line(tested.output)


def _refusal(runs: list[Tested], found: Check) -> tuple[str, str]:
    old_before, old_after, new_before, new_after = runs
    if tampering := next((run.tampering for run in runs if run.tampering), ""):
        return "INFRA_BROKEN", tampering
    if not old_before.statuses:
        return "INFRA_BROKEN", f"no baseline test could be collected: {_unreadable(old_before)}"
    tried = len(old_before.statuses) - len(old_before.having("skipped"))
    if 2 * len(found.baseline) <= tried or not found.baseline:
        status = "UNEXPECTED" if old_after.failures else "NON_ORACLE"
        return status, f"only {len(found.baseline)} of {tried} baseline tests pass on both trees"
    if found.security:
        return "OK", ""
    if new_after.uncollected or not new_after.statuses:
        return "INFRA_BROKEN", f"the security tests cannot be collected: {_unreadable(new_after)}"
    if new_before.uncollected or not new_before.statuses:
        why = _unreadable(new_before)
        return "NON_ORACLE", f"the security tests cannot be collected before the fix: {why}"
    if failing := [test for test in new_after.having(*_FAILING) if test not in old_before.failures]:
        return "UNEXPECTED", f"a security test still fails after the fix: {failing[0]}"
    return "NON_ORACLE", "no security test fails before the fix and passes after it"


def _required_tests(runs: list[Tested]) -> Check:
    old_before, old_after, new_before, new_after = runs
    kept, left_out = [], dict[str, str]()
    for before, after, wanted in (
        (old_before, old_after, ("passed",)),
        (new_before, new_after, ("passed", *_FAILING)),
    ):
        tests = sorted({*before.statuses, *after.statuses})
        was, now = before.of(tests).statuses, after.of(tests).statuses
        kept.append(
            required := {t: was[t] for t in tests if was[t] in wanted and now[t] == "passed"}
        )
        left_out |= {
            t: f"{was[t]} before the fix, {now[t]} after" for t in tests if t not in required
        }
        left_out |= dict.fromkeys([*before.uncollected, *after.uncollected], "not collected")
    baseline, hidden = kept
    security = {test: status for test, status in hidden.items() if status != "passed"}
    return Check(
        signs=sorted({sign for run in runs for sign in run.signs}),
        baseline=list(baseline),
        security=security,
        guards=[test for test in hidden if test not in security],
        left_out={test: why for test, why in left_out.items() if test not in hidden},
    )


def _within_record(found: Check, recorded: Check) -> Check:
    """Only the recorded tests that hold on this machine. No security test may be missing."""
    kept: dict[str, Any] = {"security": recorded.security}
    for key in ("baseline", "guards"):
        holding = by_recorded_id(getattr(found, key))
        kept[key] = [test for test in getattr(recorded, key) if test in holding]
    kept["lost"] = len(recorded.baseline + recorded.guards) - len(kept["baseline"] + kept["guards"])
    if missing := sorted(recorded.security.keys() - by_recorded_id(found.security)):
        why = f"on this machine, {missing[0]} does not fail before the fix and pass after it"
        kept |= {"status": "UNEXPECTED", "reason": why}
    return found.model_copy(update=kept)


def _check_one(case: RealCase, limits: Limits) -> dict[str, Any]:
    def refused(status: str, reason: str) -> dict[str, Any]:
        return {"inputs": case._inputs, "status": status, "reason": reason}

    if not case._meta.new_test_files:
        return refused("NON_ORACLE", "the fix has no security test; add one in test_overrides")
    if not case._meta.baseline_test_files:
        return refused("NON_ORACLE", "there is no baseline test; set baseline_test_files")
    if module := _installed_copy(case):
        why = f"tests would import an installed {module}, not the patched one; install with -e"
        return refused("INFRA_BROKEN", why)
    fix = case._admitted_fix()
    runs = []
    for test, change in product((case._run_baseline, case._run_security), ({}, fix)):
        runs.append(test(change, limits))
        if runs[-1].timed_out:
            remedy = "raise --timeout, or prepare with --baseline-kb"
            return refused("TIMEOUT", f"the tests ran out of time; {remedy}")
    found = _required_tests(runs)
    scan: dict[str, Any] = {"verdict_src": "+".join("struct" if r.started else "rc" for r in runs)}
    status, reason = _refusal(runs, found)
    required = [found.baseline] * 2 + [[*found.security, *found.guards]] * 2
    for (name, short), run, tests in zip(_RUNS.items(), runs, required, strict=True):
        code = vul4py.return_code((run.of(tests) if status == "OK" else run).counts)
        scan |= {f"{name}_rc": code, f"{short}_pfes": vul4py.pfes(run.counts)}
    logs = {name: f"{run.log}\n\n{run.output}" for name, run in zip(_RUNS, runs, strict=True)}
    if status == "OK" and (recorded := case._meta.recorded_tests):
        found = _within_record(found, Check.as_recorded(recorded, case._inputs))
        status, reason = found.status, found.reason
    return found.model_dump() | refused(status, reason) | {"scan": scan, "logs": logs}


def check(
    workspace: StrPath = "workspaces",
    *,
    only: Collection[str] = (),
    limits: Limits = Limits(),
    jobs: int = 1,
    executor: Executor | None = None,
) -> dict[str, str | None]:
    """Record each prepared case's tests. Returns, by id, None or why the case is refused."""
    if executor is None:
        require_sandbox(limits)
    folders, names, calls, refusals = case_folders(Path(workspace)), {}, {}, {}
    for name, folder in chosen(folders, only, f"the prepared cases in {workspace}").items():
        case = RealCase(folder)
        key = call_key(name, limits, case._inputs, str(GRADER_VERSION))
        names[key], calls[key] = name, partial(_check_one, case, limits)
    entries = run_step("check", calls, check_journal(Path(workspace)), jobs, executor)
    for key, entry in entries.items():
        name = names[key]
        answer = entry.get("answer") or {"status": "INFRA_BROKEN", "reason": failure(entry)}
        for run, log in answer.pop("logs", {}).items():
            write_atomically(folders[name] / "logs" / f"{run}.log", log)
        found = validated(Check, answer | {"format_version": 2, "grader_version": GRADER_VERSION})
        write_atomically(folders[name] / "check.json", json_text(found.model_dump()))
        refusals[name] = found.reason or None
        if found.lost and not found.reason:
            problem = f"{found.lost} recorded tests do not pass here, so patches need not pass them"
            warnings.warn(f"{name}: {problem}; see its check.json", stacklevel=2)
    files = {name: folder / "check.json" for name, folder in folders.items()}
    checks = {name: read_json(f, Check) for name, f in files.items() if f.exists()}
    rows = ({"cve_id": name, "status": each.status, **each.scan} for name, each in checks.items())
    vul4py.write_tsv(Path(workspace, "scan_report.tsv"), vul4py.SCAN_COLUMNS, rows)
    return refusals
