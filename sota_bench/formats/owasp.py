"""OWASP Benchmark: its table of expected results, its test cases, and scanners' results on them."""

import csv
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry, Prediction, as_truth
from sota_bench.findings import Finding, field_cwes
from sota_bench.formats.imports import predictions_text, store_import
from sota_bench.formats.scanner_output import read_findings
from sota_bench.scorer import score, score_by
from sota_bench.storage.files import StrPath, reading
from sota_bench.storage.registry import Registration
from sota_bench.storage.tables import refuse_repeats

NAME = "owasp"
_CREDIT = "Test cases and labels by the OWASP Benchmark project; its source is under the GNU GPL."
#: The XML beside a test states its label, so only code may become a row's source.
_CODE = (".java", ".py")


class _Test(NamedTuple):
    name: str
    category: str
    is_real: bool
    cwe: str


def _table_at(path: Path) -> Path:
    if not path.is_dir():
        return path
    tables = sorted(path.glob("expectedresults*.csv"))
    if not tables:
        raise ValueError(f"found no expectedresults-*.csv in {path}")
    if tables[1:]:
        raise ValueError(f"{path} holds {', '.join(t.name for t in tables)}; give the path of one")
    return tables[0]


def _test(cells: list[str]) -> _Test:
    if len(cells) < 4 or not all(cells[:4]):
        raise ValueError("expected a test name, a category, true or false, and a CWE number")
    if len(cwes := field_cwes(cells[3])) != 1:
        raise ValueError(f"the CWE must be a number, not {cells[3]!r:.80}")
    return _Test(cells[0], cells[1], as_truth("real vulnerability", cells[2]), cwes[0])


def _tests(table: Path) -> list[_Test]:
    numbered = []
    with reading(table) as file:
        rows = csv.reader(file, skipinitialspace=True)
        try:
            for row in rows:
                cells = [cell.strip() for cell in row]
                if any(cells) and not cells[0].startswith("#"):
                    numbered.append((rows.line_num, _test(cells)))
        except UnicodeDecodeError:
            raise
        except (ValueError, csv.Error) as error:
            raise ValueError(f"line {rows.line_num}: {error}") from None
        if not numbered:
            raise ValueError("the table lists no test")
        refuse_repeats((number, test.name) for number, test in numbered)
    return [test for _, test in numbered]


def _row(test: _Test, folder: Path, code: Path | None) -> BenchEntry:
    path, source = test.name, None
    if code:
        path = code.relative_to(folder).as_posix()
        with reading(code) as file:
            source = {path: file.read()}
    return sparse_row(
        finding_id=test.name,
        repo="OWASP-Benchmark",
        file=path,
        ground_truth="vuln" if test.is_real else "secure",
        cwe=[test.cwe],
        realized_outcome="labelled by OWASP Benchmark",
        # A category's tests are generated from the same few sinks, so they are not independent.
        group=test.category,
        family=test.category,
        source=source,
    )


def _rows(table: Path) -> list[BenchEntry]:
    tests, folder = _tests(table), table.parent
    code = {f.stem: f for f in sorted(folder.glob("**/testcode/*")) if f.suffix in _CODE}
    missing = [test.name for test in tests if test.name not in code]
    if code and missing:
        warnings.warn(f"{len(missing)} tests have no source, such as {missing[0]!r}", stacklevel=3)
    return [_row(test, folder, code.get(test.name)) for test in tests]


def _test_name(finding: Finding) -> str:
    """Tools that read bytecode name inner classes: `BenchmarkTest00001$Test.class`."""
    return re.split(r"[.$]", (finding.path or "").rpartition("/")[2])[0]


def _systems(
    folder: Path, rows: list[BenchEntry], cwe_map: Mapping[str, Sequence[str]] | None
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
    categories = score_by(rows, predictions, "family").values()
    tpr = fmean(each.recall or 0 for each in categories)
    fpr = fmean(each.fp_rate or 0 for each in categories)
    published = {"owasp_score": tpr - fpr, "owasp_tpr": tpr, "owasp_fpr": fpr}
    return score(rows, predictions).to_dict() | published


def import_owasp(
    path: StrPath, workspace: StrPath = ".", *, cwe_map: Mapping[str, Sequence[str]] | None = None
) -> dict[str, dict[str, float | None]]:
    """Register the tests as a slice, and store each file in `results/` as a system's predictions.

    `path` is the benchmark's folder or its table of expected results. It returns the scores.
    """
    table, runs = _table_at(Path(path)), Path(workspace, "runs", NAME)
    rows = _rows(table)
    systems = dict(_systems(table.parent / "results", rows, cwe_map))
    registration = Registration.today(
        "youden_j",
        description=f"The generated test cases of OWASP Benchmark, from {table.name}.",
        credit=_CREDIT,
        after_the_fact=True,
    )
    files = {runs / f"{name}.jsonl": predictions_text(each) for name, each in systems.items()}
    store_import(Path(workspace), NAME, rows, registration, files)
    return {name: _scores(rows, each) for name, each in systems.items()}
