"""The `scan` command: its options and its scorecard."""

from collections.abc import Callable
from typing import Any

from sota_bench.cli.output import Output
from sota_bench.formats.scanner_output import FORMATS
from sota_bench.runs.cluster import connected
from sota_bench.storage.repositories import Repositories
from sota_bench.tasks import scan as scanning

Option = Callable[..., Any]
_ROW = "  {:<28} {:<20} {:<8} {:<8} {:>4} {:>4} {:>4} {:>4}"
_TITLES = ("Case ID", "Class", "Sev", "Result", "Path", "Cls", "Sev", "#")
_MATCHES = ("pathMatch", "classMatch", "severityMatch")


def repo_options(option: Option) -> None:
    clone = "your clone of a repository, which is only read; repeat for others"
    option("--repo", action="append", default=[], metavar="OWNER/NAME=PATH", help=clone)
    option("--openclaw-repo", metavar="PATH", help="short for --repo openclaw/openclaw=PATH")


def repositories(repo: list[str], openclaw_repo: str | None) -> Repositories:
    alias = [f"openclaw/openclaw={openclaw_repo}"] if openclaw_repo else []
    return Repositories.from_flags([*repo, *alias])


def options(option: Option) -> None:
    def add(flag: str, metavar: str, meaning: str, **others: Any) -> None:
        option(flag, metavar=metavar, help=meaning, **others)

    several = {"nargs": "+", "action": "extend", "default": []}
    add("--scanner-cmd", "COMMAND", "run by the shell in each tree; prints JSON", required=True)
    repo_options(option)
    add("--format", "FORMAT", ", ".join(FORMATS), choices=FORMATS, default="auto")
    add("--cases-dir", "DIR", "the cases, or the folder that holds cases/ (cases)", default="cases")
    add("--filter", "ID", "only these cases", dest="only", **several)
    add("--timeout", "SECONDS", "for each scan (300)", type=float, default=300)
    add("--output", "FILE", "where the results go (results.json)", default="results.json")
    add("--baseline-cmd", "COMMAND", "run first, at the baseline commit, with git history")
    add("--baseline-timeout", "SECONDS", "as --timeout, if left out", type=float)
    add("--jobs", "N", "scans at a time (1, or a cluster's threads)", type=int)
    add("--scheduler", "ADDRESS", "of a Dask cluster, whose workers have the scanner")
    add("--cwe-map", "FILE", "a table that gives the scanner's rules their CWEs")
    add("--watch", "PATH", "files, folders or patterns whose change makes a new run", **several)
    option("--fresh", action="store_true", help="start a new run, as after an upgrade")


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _case_lines(case: dict[str, Any]) -> list[str]:
    safe, base = case["safeSide"], case.get("baselineStatus")
    base = f" {base.upper():>5}" if base else ""
    words = {True: "FLAGGED", False: "clear", None: "ERROR"}
    after = f"{base}  {words[safe['flagged']] if safe else 'n/a'}"
    if case["error"]:
        line = f"  {case['caseId']:<28} {'ERROR':<20} {'':<8} {case['error']}"
    else:
        about = (case[key] for key in ("caseId", "vulnerabilityClass", "minimumSeverity"))
        result = "DETECTED" if case["detected"] else "MISSED"
        marks = ("Y" if case[key] else "-" for key in _MATCHES)
        line = _ROW.format(*about, result, *marks, case["findingCount"])
    is_news = safe and safe["error"] not in (None, case["error"])
    return [line + after, *([f"    safe side: {safe['error']}"] if is_news else [])]


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.1%})" if whole else "n/a"


def _summary(metrics: dict[str, Any]) -> list[str]:
    pairs = metrics["n_pairs"]
    return [
        f"Detected: {_share(metrics['tp'], metrics['tp'] + metrics['fn'])}",
        f"False positives: {_share(metrics['fp'], metrics['fp'] + metrics['tn'])}",
        f"Pairs correct: {_share(round((metrics['pair_correct'] or 0) * pairs), pairs)}",
    ]


def scorecard(results: dict[str, Any]) -> str:
    cases, metrics = results["results"], results["metrics"]
    titles = _ROW.format(*_TITLES) + "  Base" * ("baselineStatus" in cases[0]) + "  Safe side"
    rule = "  " + "-" * (len(titles) - 2)
    floors = (line.partition(": ")[2] for line in _summary(results["flagAll"]))
    notes = [f"{a:<36} flag-all: {b}" for a, b in zip(_summary(metrics), floors, strict=True)]
    if results["errors"]:
        flawed = sum(bool(case["error"]) for case in cases)
        on_safe = results["errors"] - flawed
        notes.append(f"Errors:   {flawed}, and {on_safe} on the safe side; all count as wrong")
    if not metrics["n_pairs"]:
        notes.append("No case is a pair, so this result cannot be told from flagging everything.")
    elif not metrics["pair_correct"]:
        notes.append("No pair is correct: no better than flag-all.")
    notes += results["explanation"]
    if reused := results["scansReused"]:
        notes.append(f"{reused} of {results['scans']} scans are from earlier; --fresh redoes them.")
    table = [titles, rule, *(line for case in cases for line in _case_lines(case)), rule]
    return "\n".join(map(_one_line, [*table, *(f"  {note}" for note in notes)]))


def scan(
    scanner_cmd: str,
    cases_dir: str,
    baseline_cmd: str | None,
    repo: list[str],
    openclaw_repo: str | None,
    scheduler: str | None,
    jobs: int | None,
    **others: Any,
) -> Output:
    """Run a scanner on both sides of real advisories, and score it."""
    clones = repositories(repo, openclaw_repo)
    with connected(scheduler, jobs) as (others["executor"], others["jobs"]):
        results = scanning.scan(
            scanner_cmd, cases_dir, baseline_command=baseline_cmd, repositories=clones, **others
        )
    written = f"Wrote {others['output']} and {results['predictions']}."
    return Output(f"{scorecard(results)}\n{written}", results)
