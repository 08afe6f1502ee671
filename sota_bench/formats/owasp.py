"""OWASP Benchmark: its table of expected results, its test cases, and scanners' results on them."""

import csv
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry, Prediction, as_truth, on_line
from sota_bench.findings import Finding, field_cwes
from sota_bench.formats.cwe_map import CweMap
from sota_bench.formats.imports import store_import
from sota_bench.formats.scanner_output import read_findings
from sota_bench.grading import Grader
from sota_bench.measure.breakdown import metrics_by
from sota_bench.storage.files import StrPath, reading
from sota_bench.storage.tables import refuse_repeats

NAME = "owasp"
_CREDIT = "Test cases and labels by the OWASP Benchmark project; its source is under the GNU GPL."
#: The XML beside a test states its label, so only code may become a row's source.
_CODE = (".java", ".py")


def _table_at(path: Path) -> Path:
    if not path.is_dir():
        return path
    tables = sorted(path.glob("expectedresults*.csv"))
    if not tables:
        raise ValueError(f"found no expectedresults-*.csv in {path}")
    if tables[1:]:
        raise ValueError(f"{path} holds {', '.join(t.name for t in tables)}; give the path of one")
    return tables[0]


def _row(cells: list[str], folder: Path, code: Mapping[str, Path]) -> BenchEntry:
    """A test's row. `code` has the file of each test whose source is there."""
    if len(cells) < 4 or not all(cells[:4]):
        raise ValueError("expected a test name, a category, true or false, and a CWE number")
    name, category, is_real, cwe, *_ = cells
    if len(cwes := field_cwes(cwe)) != 1:
        raise ValueError(f"the CWE must be a number, not {cwe!r:.80}")
    path, source = name, None
    if name in code:
        path = code[name].relative_to(folder).as_posix()
        with reading(code[name]) as file:
            source = {path: file.read()}
    return sparse_row(
        finding_id=name,
        repo="OWASP-Benchmark",
        file=path,
        ground_truth="vuln" if as_truth("real vulnerability", is_real) else "secure",
        cwe=list(cwes),
        realized_outcome="labelled by OWASP Benchmark",
        # A category's tests are generated from the same few sinks, so they are not independent.
        group=category,
        family=category,
        source=source,
    )


def _rows(table: Path) -> list[BenchEntry]:
    code = {f.stem: f for f in sorted(table.parent.glob("**/testcode/*")) if f.suffix in _CODE}
    rows = {}
    with reading(table) as file:
        try:
            lines = list(csv.reader(file, skipinitialspace=True))
        except csv.Error as error:
            raise ValueError(f"not a readable table: {error}") from None
        for number, line in enumerate(lines, 1):
            if any(cells := [cell.strip() for cell in line]) and not cells[0].startswith("#"):
                with on_line(number):
                    rows[number] = _row(cells, table.parent, code)
        if not rows:
            raise ValueError("the table lists no test")
        refuse_repeats((number, row.finding_id) for number, row in rows.items())
    if code and (missing := [row.finding_id for row in rows.values() if not row.source]):
        warnings.warn(f"{len(missing)} tests have no source, such as {missing[0]!r}", stacklevel=3)
    return list(rows.values())


def _test_name(finding: Finding) -> str:
    """Tools that read bytecode name inner classes: `BenchmarkTest00001$Test.class`."""
    return re.split(r"[.$]", (finding.path or "").rpartition("/")[2])[0]


def _systems(
    folder: Path, rows: list[BenchEntry], cwe_map: CweMap | None
) -> Iterator[tuple[str, list[Prediction]]]:
    files = sorted(each for each in folder.glob("[!.]*") if each.is_file())
    readable = [each for each in files if each.suffix.lower() in (".sarif", ".json")]
    if others := [each.name for each in files if each not in readable]:
        warnings.warn(f"not SARIF or JSON, so left out: {', '.join(others)}", stacklevel=3)
    stems, names = [each.stem for each in readable], {row.finding_id for row in rows}
    for file in readable:
        try:
            findings = read_findings(file, cwe_map=cwe_map)
        except ValueError as error:
            warnings.warn(f"{file.name} is left out: {error}", stacklevel=3)
            continue
        if findings and names.isdisjoint(map(_test_name, findings)):
            warnings.warn(f"no finding in {file} is in a test's file", stacklevel=3)
        flagged = {(_test_name(each), cwe) for each in findings for cwe in each.cwes}
        labels = ("vuln" if (r.finding_id, r.cwe[0]) in flagged else "secure" for r in rows)
        yield (
            file.stem if stems.count(file.stem) == 1 else file.name,
            [Prediction(r.finding_id, x) for r, x in zip(rows, labels, strict=True)],
        )


def _scores(rows: list[BenchEntry], predictions: list[Prediction]) -> dict[str, float | None]:
    """OWASP's scorecard takes a rate with no test behind it as 0, and so must we to match it."""
    scores = Grader(rows).score([predictions])
    tpr, fpr = metrics_by(scores.answers, "group", ["recall", "fp_rate"]).fillna(0).mean().tolist()
    published = {"owasp_score": tpr - fpr, "owasp_tpr": tpr, "owasp_fpr": fpr}
    return scores.results[0].to_dict() | published


def import_owasp(
    path: StrPath, workspace: StrPath = ".", *, cwe_map: CweMap | None = None
) -> dict[str, dict[str, float | None]]:
    """Register the tests as a slice, and store each file in `results/` as a system's predictions.

    `path` is the benchmark's folder or its table of expected results. It returns the scores.
    """
    rows = _rows(table := _table_at(Path(path)))
    systems = dict(_systems(table.parent / "results", rows, cwe_map))
    store_import(
        workspace,
        NAME,
        rows,
        metric="youden_j",
        runs=systems,
        description=f"The generated test cases of OWASP Benchmark, from {table.name}.",
        credit=_CREDIT,
        after_the_fact=True,
    )
    return {name: _scores(rows, each) for name, each in systems.items()}
