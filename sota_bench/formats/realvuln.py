"""RealVuln (kolega-ai/Real-Vuln-Benchmark): its labelled apps, and the scans recorded on them."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import AliasPath, BaseModel, Field

from sota_bench.core.digests import slug
from sota_bench.core.metrics import f_score
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import CVSS_BANDS, BenchEntry, Prediction
from sota_bench.findings import as_line, cwe_ids
from sota_bench.formats.imports import store_import
from sota_bench.formats.realvuln_matching import (
    GREEDY,
    MAXIMUM,
    Label,
    Record,
    Report,
    TreePath,
    match_counts,
)
from sota_bench.formats.realvuln_releases import NAME, releases
from sota_bench.storage.files import StrPath
from sota_bench.storage.settings import read_json

_CREDIT = "Apps, labels and scans by RealVuln (kolega-ai/Real-Vuln-Benchmark, MIT)."
#: The versions of RealVuln that introduced its best assignment, and its fix of Semgrep's paths.
_MAXIMUM_SINCE, _PREFIX_SINCE = (4, 0, 0), (3, 1, 2)
#: How often one scan matches each of an app's rows, by position, and under None no row.
_MatchCounts = Counter[int | None]


class _Versioned(Record):
    #: The first version's files do not name it.
    benchmark_version: str = Field("1.0.0", pattern=r"^\d{1,9}\.\d{1,9}\.\d{1,9}\b")

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.benchmark_version)[:3]))


class _App(_Versioned):
    repo_url: str | None = None
    commit_sha: str | None = None
    findings: list[Label]


class _Result(Record):
    path: TreePath = ""
    line: Any = Field(None, validation_alias=AliasPath("start", "line"))
    cwe: Any = Field(None, validation_alias=AliasPath("extra", "metadata", "cwe"))


class _Scan(Record):
    results: list[_Result | None]


class _Usage(BaseModel):
    cost_usd: float | None = Field(None, ge=0, allow_inf_nan=False)


def _other_places(label: Label) -> dict[str, Any]:
    """The fields for a label with several locations: `places` if all have lines, or else files."""
    if len(label.locations) < 2:
        return {}
    if not all(each.start_line for each in label.locations):
        return {"other_files": sorted({each.file for each in label.locations} - {label.file})}
    spans = ((each.file, each.start_line, each.end_line) for each in label.locations)
    return {"places": [f"{file}:{first}-{last or first}" for file, first, last in spans]}


def _rows(name: str, app: _App) -> list[BenchEntry]:
    rows, copies = [], Counter[str]()
    for label in app.findings:
        copies[label.id] += 1
        truth = "vuln" if label.is_vulnerable else "secure"
        has_band = label.is_vulnerable and label.severity in CVSS_BANDS
        rows.append(
            sparse_row(
                finding_id=f"{name}/{label.id}" + f"#{copies[label.id]}" * (copies[label.id] > 1),
                repo=app.repo_url or name,
                commit_sha=app.commit_sha or "",
                file=label.file,
                line=label.location.start_line or 0,
                ground_truth=truth if label.scoring == "scored" else "undecidable",
                variant="" if label.is_vulnerable else "trap",
                cwe=label.acceptable_cwes,
                expected_cvss_band=label.severity if has_band else None,
                realized_outcome="labelled by RealVuln",
                group=name,
                family=label.vulnerability_class,
                end_line=label.location.end_line,
                **_other_places(label),
            )
        )
    return rows


def _findings(result: _Result, prefix: str) -> Iterator[Report]:
    """RealVuln makes a finding of each item of the CWE list, by the first CWE that it names."""
    for item in result.cwe if isinstance(result.cwe, list) else [result.cwe]:
        if result.path and (cwes := cwe_ids(item)):
            yield Report(result.path.removeprefix(prefix), cwes[0], as_line(result.line))


def _scans(folder: Path, version: tuple[int, ...]) -> Iterator[list[Report]]:
    has_prefix = folder.name == "semgrep" and version >= _PREFIX_SINCE
    prefix = f"repos/{folder.parent.name}/" if has_prefix else ""
    for file in sorted(folder.glob("*.json")):
        if file.stem == "results" or file.stem.removeprefix("run-").isdecimal():
            try:
                results = filter(None, read_json(file, _Scan).results)
                yield [each for result in results for each in _findings(result, prefix)]
            except ValueError as error:
                warnings.warn(f"counted as a failed scan: {error}", stacklevel=2)


def _cost(folder: Path) -> float:
    """The mean cost of a scan, failed or not. Time-outs are recorded as free, so are left out."""
    paid: list[float] = []
    for file in sorted(folder.glob("*.metrics.json")):
        try:
            paid += filter(None, [read_json(file, _Usage).cost_usd])
        except ValueError as error:
            warnings.warn(f"its cost is left out: {error}", stacklevel=2)
    return fmean(paid or [0])


def _predictions(rows: Sequence[BenchEntry], scans: list[_MatchCounts]) -> list[Prediction]:
    """Each row gets its mean over the app's scans, and an equal share of the unmatched findings."""
    shares = {
        row.finding_id: fmean(each[at] for each in scans)
        for at, row in enumerate(rows)
        if row.ground_truth != "undecidable"
    }
    strays = round(fmean(each[None] for each in scans) / max(len(shares), 1), 9)
    return [
        Prediction(name, "vuln" if share >= 0.5 else "secure", counted=(share, strays))
        for name, share in shares.items()
    ]


def _published(
    rows: Sequence[BenchEntry], scans: list[_MatchCounts], matcher: str
) -> dict[str, int]:
    """An app's mean counts, rounded. The older rule rounds the misses on their own."""
    flaws = [at for at, row in enumerate(rows) if row.ground_truth == "vuln"]
    scans = scans or [Counter()]
    found = fmean(sum(each[at] for at in flaws) for each in scans)
    false = fmean(each.total() - sum(each[at] for at in flaws) for each in scans)
    missed = round(len(flaws) - found) if matcher == GREEDY else len(flaws) - round(found)
    return {"tp": round(found), "fn": missed, "fp": round(false)}


def _f_score(beta: int, counts: Counter[str]) -> float | None:
    tp, fp, fn = (np.array(counts[name], float) for name in ("tp", "fp", "fn"))
    return float(f_score(beta, tp, fp, fn)) if tp + fp + fn else None


def import_realvuln(path: StrPath, workspace: StrPath = ".") -> dict[str, dict[str, Any]]:
    """Register the labels as a slice, store each system's run, and write release files.

    Returns each system's scores by the rule of the version of RealVuln that the data names, with
    that rule's name under `matcher`.
    """
    path = Path(path)
    files_of_labels = sorted(path.glob("ground-truth/*/ground-truth.json"))
    labelled = {file.parent.name: read_json(file, _App) for file in files_of_labels}
    if not (apps := {name: _rows(name, app) for name, app in labelled.items() if app.findings}):
        raise ValueError(f"found no ground-truth/<repo>/ground-truth.json under {path}")
    version = max(app.version for app in labelled.values())
    if (manifest := path / "benchmark-manifest.json").is_file():
        version = read_json(manifest, _Versioned).version
    matcher = MAXIMUM if version >= _MAXIMUM_SINCE else GREEDY
    runs, counts = defaultdict[str, list[Prediction]](list), defaultdict[str, Counter[str]](Counter)
    costs = defaultdict[str, float](float)
    for system in sorted({each.name for each in path.glob("scan-results/*/*") if each.is_dir()}):
        for app, rows in apps.items():
            results, labels = path / "scan-results" / app / system, labelled[app].findings
            scans = [match_counts(labels, each, matcher) for each in _scans(results, version)]
            costs[system] += _cost(results)
            counts[system].update(_published(rows, scans, matcher), repos=int(bool(scans)))
            runs[system] += _predictions(rows, scans) if scans else []
    store_import(
        workspace,
        NAME,
        [row for rows in apps.values() for row in rows],
        metric="f2",
        runs={slug(name): each for name, each in runs.items()},
        releases=releases([name for name in runs if runs[name]], costs),
        description="Flaws and traps in Python apps.",
        credit=_CREDIT,
        after_the_fact=True,
    )
    return {
        name: {**each, "f2": _f_score(2, each), "f3": _f_score(3, each)} | {"matcher": matcher}
        for name, each in counts.items()
    }
