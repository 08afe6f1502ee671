"""The `import` command: a function for each outside format."""

import datetime
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table

Systems = Mapping[str, Mapping[str, Any]]


def _imported(name: str, systems: Systems, keys: list[str], *notes: str) -> Output:
    rows: list[list[Any]] = [[system, *map(each.get, keys)] for system, each in systems.items()]
    table = text_table([["system", *keys], *rows]) if rows else ""
    lines = [f"Registered the slice {name}.", table, *notes]
    text = "\n".join(filter(None, lines))
    return Output(text, {"slice": name, "systems": systems})


def _primevul(path: str, predictions: Sequence[str] = ()) -> Output:
    from sota_bench.formats import primevul

    name, found = primevul.import_primevul(path, predictions=predictions)
    systems = {system: scores.to_dict() for system, scores in found.items()}
    return _imported(name, systems, ["pair_correct", "vd_s", "f1", "recall", "specificity"])


def _primevul_runs(path: str) -> Output:
    from sota_bench.formats import primevul_runs

    found = primevul_runs.import_primevul_runs(path)
    return _imported(
        primevul_runs.NAME,
        {name: scores.median for name, scores in found.items()},
        ["pair_correct", "pair_correct_rigorous", "pair_correct_flexible", "cve_recall", "recall"],
        "Each is the median of the runs. The middle three rest on a model's judgments.",
        f"Next: sota-bench release {primevul_runs.NAME}.toml" * (len(found) > 1),
    )


def _realvuln(path: str) -> Output:
    from sota_bench.formats import realvuln, realvuln_releases

    return _imported(
        realvuln_releases.NAME,
        realvuln.import_realvuln(path),
        ["repos", "tp", "fp", "fn", "f2", "f3", "matcher"],
        "These follow RealVuln's own rule. Each system's run is in runs/realvuln/, for `compare`.",
        "`release` ranks them all with realvuln.toml, and compares two with each realvuln-*.toml.",
    )


def _owasp(path: str, cwe_map: str | None = None) -> Output:
    from sota_bench.formats import owasp
    from sota_bench.formats.cwe_map import read_cwe_map

    found = owasp.import_owasp(path, cwe_map=read_cwe_map(cwe_map))
    return _imported(owasp.NAME, found, ["owasp_score", "owasp_tpr", "owasp_fpr", "youden_j"])


def _sast_cases(path: str, repo: Sequence[str] = (), filter: Sequence[str] = ()) -> Output:
    from sota_bench.formats import sast_cases
    from sota_bench.storage.repositories import Repositories

    clones = Repositories.from_flags(repo)
    rows = sast_cases.import_sast_cases(path, ".", clones, only=filter)
    twins = sum(row.ground_truth == "secure" for row in rows)
    return _imported(sast_cases.NAME, {}, [], f"{len(rows) - twins} cases, {twins} with a twin.")


def _vul4py(path: str) -> Output:
    from sota_bench.formats import vul4py

    rows = vul4py.import_vul4py(path)
    next_step = f"{len(rows)} cases. Next: sota-bench repair prepare {shlex.quote(path)}"
    return _imported(vul4py.NAME, {}, [], next_step)


def _proofdrift(path: str) -> Output:
    from sota_bench.formats import proofdrift

    slices = proofdrift.import_proofdrift(path)
    sizes = (f"{name} has {len(rows)} rows." for name, rows in slices.items())
    return _imported(next(iter(slices)), {}, [], *sizes)


def _fixes(path: str, repo: Sequence[str] = ()) -> Output:
    from sota_bench.formats import fixes
    from sota_bench.storage.repositories import Repositories

    rows = fixes.import_fixes(path, Repositories.from_flags(repo))
    return _imported(Path(path).stem, {}, [], f"{len(rows) // 2} fixes, each with its parent.")


def _history(path: str, repo: Sequence[str] = (), **flags: Any) -> Output:
    from sota_bench.formats import history

    if len(repo) != 1:
        raise ValueError("name the clone's repository once, as --repo OWNER/NAME")
    found = history.import_history(path, repo[0], **flags)
    no_cwe = [row.finding_id for row in found.rows if not row.cwe]
    suggested = sum(not row.cwe and "suggested_cwe" in (row.extra or {}) for row in found.rows)
    by_reason = defaultdict(list)
    for advisory, why in found.skipped.items():
        by_reason[why].append(advisory)
    lines = [
        *(f"Skipped {', '.join(ids)}: {why}." for why, ids in by_reason.items()),
        f"Drafted {len(found.rows)} flaws of {repo[0]} at {found.commit:.12}, in {found.slice}.",
        no_cwe and f"{len(no_cwe)} have no known CWE, so they may be of another class.",
        suggested and f"For {suggested} of them, the review shows a suggested CWE.",
        f"Drafts are not scored until you confirm them. Next: sota-bench review {found.slice}",
    ]
    value = {"slice": found.slice, "commit": found.commit, "flaws": len(found.rows)}
    skipped = [{"id": advisory, "why": why} for advisory, why in found.skipped.items()]
    text = "\n".join(line for line in lines if isinstance(line, str))
    return Output(text, value | {"without_cwe": no_cwe, "skipped": skipped})


#: Each format's function, and the options that it takes.
_FORMATS: dict[str, tuple[Callable[..., Output], list[str]]] = {
    "primevul": (_primevul, ["predictions"]),
    "primevul-runs": (_primevul_runs, []),
    "realvuln": (_realvuln, []),
    "owasp": (_owasp, ["cwe_map"]),
    "sast-cases": (_sast_cases, ["repo", "filter"]),
    "vul4py": (_vul4py, []),
    "proofdrift": (_proofdrift, []),
    "fixes": (_fixes, ["repo"]),
    "history": (
        _history,
        ["repo", "osv", "table", "commit", "branch", "vertical", "since", "name"],
    ),
}


def import_data(
    format: Annotated[str, Argument(help=f"One of {', '.join(_FORMATS)}.")],
    path: Annotated[str, Argument(help="The file or folder of the outside data.")],
    predictions: Annotated[
        tuple[str, ...], Option(metavar="FILE...", help="primevul: files of predictions.")
    ] = (),
    cwe_map: Annotated[
        str | None, Option(metavar="FILE", help="owasp: a table that gives rules their CWEs.")
    ] = None,
    repo: Annotated[
        tuple[str, ...],
        Option(
            metavar="OWNER/NAME[=PATH]",
            help="fixes, sast-cases: a clone. history: its name, with no path.",
        ),
    ] = (),
    filter: Annotated[
        tuple[str, ...], Option(metavar="ID...", help="sast-cases: only these cases.")
    ] = (),
    osv: Annotated[
        str | None, Option(metavar="PATH", help="history: a JSON file or folder of OSV records.")
    ] = None,
    table: Annotated[
        str | None, Option(metavar="FILE", help="history: a table with fix_commit, id and cwe.")
    ] = None,
    commit: Annotated[
        str | None,
        Option(
            metavar="HASH",
            help="history: the commit to audit. By default the one with the most flaws.",
        ),
    ] = None,
    branch: Annotated[
        str | None,
        Option(metavar="NAME", help="history: the branch that has the fixes. By default HEAD."),
    ] = None,
    vertical: Annotated[
        str | None,
        Option(
            metavar="CLASS",
            help="history: the class of flaw to audit: authz (the default), injection, xss, ssrf, "
            "traversal, decode, a CWE such as CWE-89, or other for any.",
        ),
    ] = None,
    since: Annotated[
        datetime.date | None,
        Option(
            parser=options.iso_date, metavar="YYYY-MM-DD", help="history: leave out older flaws."
        ),
    ] = None,
    name: Annotated[
        str | None,
        Option(
            metavar="SLICE", help="history: the slice's name. Several repositories can share it."
        ),
    ] = None,
) -> Output:
    """Bring outside data into the current folder, as a slice and the runs that it holds."""
    flags = {name: value for name, value in locals().items() if name not in ("format", "path")}
    if format not in _FORMATS:
        raise ValueError(f"the format is one of {', '.join(_FORMATS)}, not {format!r}")
    given = {flag: value for flag, value in flags.items() if value not in (None, ())}
    function, taken = _FORMATS[format]
    for flag in given.keys() - taken:
        raise ValueError(f"{format} takes no --{flag.replace('_', '-')}")
    return function(path, **given)
