"""The `scan` command and its scorecard."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sota_bench.cli import options
from sota_bench.cli.command import Output

if TYPE_CHECKING:
    from sota_bench.storage.repositories import Repositories


_ROW = "  {:<28} {:<20} {:<8} {:<8} {:>4} {:>4} {:>4} {:>4}"
_TITLES = ("Case ID", "Class", "Sev", "Result", "Path", "Cls", "Sev", "#")
_MATCHES = ("pathMatch", "classMatch", "severityMatch")


def repositories(repo: tuple[str, ...], openclaw_repo: str | None) -> "Repositories":
    from sota_bench.storage.repositories import Repositories

    alias = [f"openclaw/openclaw={openclaw_repo}"] if openclaw_repo else []
    return Repositories.from_flags([*repo, *alias])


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
        notes.append("No case is a pair, so flagging everything would score as well or better.")
    elif not metrics["pair_correct"]:
        notes.append("No pair is correct: no better than flag-all.")
    notes += results["explanation"]
    if reused := results["scansReused"]:
        notes.append(f"{reused} of {results['scans']} scans were reused; --fresh redoes them.")
    table = [titles, rule, *(line for case in cases for line in _case_lines(case)), rule]
    return "\n".join(map(_one_line, [*table, *(f"  {note}" for note in notes)]))


def scan(
    scanner_cmd: Annotated[
        str, Option(metavar="COMMAND", help="A shell command that prints its findings.")
    ],
    repo: options.Clones = (),
    openclaw_repo: options.OpenclawClone = None,
    format: options.ScannerFormat = "auto",
    cases_dir: Annotated[
        str, Option(metavar="DIR", help="The cases, or the folder that holds cases/.")
    ] = "cases",
    filter: options.Only = (),
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="The time limit for each scan.")
    ] = 300,
    output: Annotated[str, Option(metavar="FILE", help="Where the results go.")] = "results.json",
    baseline_cmd: Annotated[
        str | None,
        Option(metavar="COMMAND", help="Runs first, at the baseline commit, with git history."),
    ] = None,
    baseline_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="By default the same as --timeout.")
    ] = None,
    jobs: options.ClusterJobs = None,
    scheduler: options.Scheduler = None,
    cwe_map: options.CweMap = None,
    watch: Annotated[
        tuple[str, ...],
        Option(metavar="PATH...", help="Files, folders or patterns whose change makes a new run."),
    ] = (),
    fresh: Annotated[bool, Option("--fresh", help="Start a new run, as after an upgrade.")] = False,
) -> Output:
    """Run a scanner on the vulnerable and the safe commit of each case, and score it."""
    from sota_bench.formats.case_files import read_cases
    from sota_bench.formats.cwe_map import read_cwe_map
    from sota_bench.runs.cluster import connected
    from sota_bench.systems.scanner import Scanner
    from sota_bench.tasks import scan as scanning

    scanner = Scanner(
        scanner_cmd,
        format=format,
        timeout=timeout,
        baseline_command=baseline_cmd,
        baseline_timeout=baseline_timeout,
        repositories=repositories(repo, openclaw_repo),
    )
    cases, mapping = read_cases(cases_dir, filter), read_cwe_map(cwe_map)
    with connected(scheduler, jobs) as (executor, jobs):
        results = scanning.scan(
            scanner,
            cases,
            Path(output),
            cwe_map=mapping,
            watch=watch,
            fresh=fresh,
            jobs=jobs,
            executor=executor,
        )
    return Output(f"{scorecard(results)}\nWrote {output} and {results['predictions']}.", results)
