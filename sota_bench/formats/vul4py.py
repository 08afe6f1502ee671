"""The files of the Vul4Py harness: its CSV, meta.json, overrides and result tables."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.formats.case_files import Sha
from sota_bench.formats.imports import read_rows, store_import
from sota_bench.storage.files import StrPath, jsonl_text, write_atomically
from sota_bench.storage.repositories import repo_key
from sota_bench.storage.settings import Settings, validated
from sota_bench.storage.tables import as_text_in_csv

SCAN_COLUMNS = (
    *("cve_id", "status", "verdict_src"),
    *("func_vuln_rc", "func_fixed_rc", "exploit_vuln_rc", "exploit_fixed_rc"),
    *("fv_pfes", "ff_pfes", "ev_pfes", "ef_pfes"),
)
SUMMARY_COLUMNS = ("agent", "vuln_id", "apply_ok", "functional_rc", "exploit_rc", "plausible")
NAME = "vul4py"


def folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+@= -]{0,99}", name):
        raise ValueError(f"{name!r:.80} cannot name a folder; use letters, digits and . _ -")
    return name


def _in_tree(path: str) -> str:
    if path.startswith(("/", "-")) or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path!r:.80} is not a path inside the tree")
    return path


Paths = list[Annotated[str, AfterValidator(_in_tree)]]


class Fix(Settings):
    """One row of the CSV."""

    vuln_id: Annotated[str, AfterValidator(folder_name)]
    repo_url: str
    fix_commit: Sha


class RecordedTests(Settings):
    """What a registered case's check found. The texts hold short digests, with spaces between."""

    security: dict[str, str]
    baseline: str
    guards: str
    signs: str


class Meta(Settings):
    """A case's meta.json."""

    format_version: Literal[1, 2] = 1
    cve_id: str
    repo_url: str
    fix_commit: str
    vulnerable_ref: Sha
    fixed_ref: Sha
    versions: dict[str, dict[str, str]] = {}
    python_version: str = "3.11"
    #: No package is installed that came out after this day. Empty for no limit.
    fix_date: Annotated[str, Field(pattern=r"^(\d{4}-\d\d-\d\d)?$")] = ""
    #: For a build that would ask git, as the tree has no history.
    project_version: str = "999.0.0"
    #: The project's extras, and other packages that its build and tests need. If there are none,
    #: only `install_cmds` install anything.
    extras: list[str] = []
    requirements: list[str] = []
    install_cmds: list[str] = []
    build_cmds: list[str] = []
    functional_test_cmd_base: str = "pytest -q"
    exploit_test_cmd_base: str = "pytest -q"
    baseline_test_files: Paths
    new_test_files: Paths
    new_code_files: Paths
    exploit_expectation: dict[str, bool] = {
        "vulnerable_should_fail": True,
        "fixed_should_pass": True,
    }
    recorded_tests: RecordedTests | None = None
    notes: str = ""
    #: What the installation resolved to, so that another machine installs the same.
    packages: list[str] = []
    #: A digest of the row and its overrides.
    prepared_from: str = ""
    #: The clone and the test overrides, which an agent must not see.
    prepared_with: list[str] = []


class Override(Settings):
    """Changes to a case's meta.json, made in the order of these fields."""

    format_version: Literal[1] = 1
    note: Any = Field(default=None, alias="_note", exclude=True)
    set: dict[str, Any] = {}
    drop: dict[str, list[str]] = {}
    drop_prefix: dict[str, list[str]] = {}
    add_to_lists: dict[str, list[str]] = {}
    remove_from_lists: dict[str, list[str]] = {}

    def applied_to(self, meta: Meta) -> Meta:
        fields = validated(Meta, meta.model_dump() | self.set).model_dump()
        for key in {**self.drop, **self.drop_prefix, **self.add_to_lists, **self.remove_from_lists}:
            if not isinstance(fields.get(key), list):
                raise ValueError(f"{key} is not a list in meta.json; check its spelling")
            dropped, prefixes = self.drop.get(key, []), tuple(self.drop_prefix.get(key, []))
            kept = [x for x in fields[key] if x not in dropped and not x.startswith(prefixes)]
            kept += [x for x in self.add_to_lists.get(key, []) if x not in kept]
            fields[key] = [x for x in kept if x not in self.remove_from_lists.get(key, [])]
        return validated(Meta, fields)


def read_fixes(path: StrPath) -> list[Fix]:
    """The rows of a table with the columns `vuln_id`, `repo_url` and `fix_commit`."""

    def fix(cells: Mapping[str, str]) -> Fix:
        return validated(Fix, {key: cells[key] for key in Fix.model_fields if key in cells})

    return read_rows(path, ["vuln_id"], fix, lambda each: each.vuln_id)


def case_row(fix: Fix, **fields: Any) -> BenchEntry:
    """The row that stands for this fix in a slice of repair cases, with any further fields."""
    return sparse_row(
        finding_id=fix.vuln_id,
        ground_truth="vuln",
        task="repair",
        repo=repo_key(fix.repo_url),
        group=repo_key(fix.repo_url),
        fp_killer=f"The tests of the fix, {fix.fix_commit}",
        **fields,
    )


def import_vul4py(path: StrPath, workspace: StrPath = ".") -> list[BenchEntry]:
    """Register the CSV's rows as a slice of repair cases, before any of them is prepared."""
    rows = list(map(case_row, read_fixes(path)))
    store_import(workspace, NAME, rows, metric="fix_rate", description="Real flaws, to be patched.")
    return rows


def pfes(counts: Mapping[str, int] | None) -> str | None:
    """Passed, failed, errored and skipped. A test that never finished is an error."""
    if counts is None:
        return None
    passed, failed, skipped = (counts.get(key, 0) for key in ("passed", "failed", "skipped"))
    return f"{passed}/{failed}/{sum(counts.values()) - passed - failed - skipped}/{skipped}"


def return_code(counts: Mapping[str, int] | None) -> int | None:
    """0 only if there are tests and each passed, whatever pytest's own status was."""
    if counts is None:
        return None
    return 124 if "timeout" in counts else 999 if not counts else int(set(counts) != {"passed"})


def write_tsv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    table = io.StringIO()
    writer = csv.writer(table, delimiter="\t", lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        cells = (row.get(column) for column in columns)
        writer.writerow(int(x) if isinstance(x, bool) else as_text_in_csv(x) for x in cells)
    write_atomically(path, table.getvalue())


def write_results(folder: Path, records: Sequence[Mapping[str, Any]]) -> None:
    """summary.tsv and each agent's correct_<agent>.jsonl, from the contents of eval.json files."""
    write_tsv(folder / "summary.tsv", SUMMARY_COLUMNS, records)
    for agent in {record["agent"] for record in records}:
        correct = (each for each in records if each["agent"] == agent and each["plausible"])
        write_atomically(folder / f"correct_{folder_name(agent)}.jsonl", jsonl_text(correct))
