"""Checked cases as facts from which another machine makes them again.

A record holds no source and no command. The records of a slice lie beside its rows, in
NAME.cases.jsonl, and each row holds the digest of its record.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sota_bench.core.digests import digest
from sota_bench.core.records import row_record, sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.formats.case_files import Sha
from sota_bench.formats.slices import read_slice
from sota_bench.formats.vul4py import Fix, Meta, Paths, RecordedTests
from sota_bench.storage.files import jsonl_text, parse_json, reading, write_atomically
from sota_bench.storage.repositories import repo_key
from sota_bench.storage.settings import read_json, validated
from sota_bench.tasks.repair.identities import bare_id, short_id
from sota_bench.tasks.repair.real_case import Check

_Pin = Annotated[str, Field(pattern=r"^\w[\w.-]*==[\w.!+]+$")]


class Record(Fix):
    format_version: Literal[1]
    vulnerable_ref: Sha
    fix_date: str
    python_version: Annotated[str, Field(pattern=r"^3\.\d+$")]
    project_version: str
    packages: list[_Pin]
    new_code_files: Paths
    baseline_test_files: Paths
    new_test_files: Paths
    recorded_tests: RecordedTests

    @property
    def digest(self) -> str:
        return digest(self.model_dump())

    def meta(self) -> Meta:
        shared = self.model_dump(exclude={"format_version", "vuln_id"})
        own = {"cve_id": self.vuln_id, "fixed_ref": self.fix_commit, "requirements": self.packages}
        return validated(Meta, shared | own | {"format_version": 2})

    def row(self) -> BenchEntry:
        return sparse_row(
            finding_id=self.vuln_id,
            ground_truth="vuln",
            task="repair",
            repo=repo_key(self.repo_url),
            group=repo_key(self.repo_url),
            fp_killer=f"The tests of the fix, {self.fix_commit}",
            evidence_date=self.fix_date or None,
            source_digest=self.digest,
        )


def record_of(folder: Path) -> Record:
    """Of a case that has passed its check, and was built by settings alone."""
    meta, check = read_json(folder / "meta.json", Meta), read_json(folder / "check.json", Check)
    if check.status != "OK" or check.signs is None or meta.recorded_tests:
        raise ValueError(f"{folder} has to be prepared from a CSV, and pass its check")
    commands = {"install_cmds", "build_cmds", "functional_test_cmd_base", "exploit_test_cmd_base"}
    if given := meta.model_dump(include=commands, exclude_defaults=True):
        raise ValueError(f"commands cannot be recorded, but {folder} needs {', '.join(given)}")
    tests: dict[str, object] = {"security": {bare_id(t): was for t, was in check.security.items()}}
    for key, ids in check.model_dump(include={"baseline", "guards", "signs"}).items():
        tests[key] = " ".join(dict.fromkeys(map(short_id, ids)))
    own = {"format_version": 1, "vuln_id": meta.cve_id, "recorded_tests": tests}
    return validated(Record, meta.model_dump(include=set(Record.model_fields)) | own)


def records_file(rows_file: Path) -> Path:
    return rows_file.with_suffix(".cases.jsonl")


def write_records(rows_file: Path, records: Iterable[Record]) -> None:
    records = list(records)
    write_atomically(rows_file, jsonl_text(row_record(each.row()) for each in records))
    write_atomically(records_file(rows_file), jsonl_text(each.model_dump() for each in records))


def read_records(rows_file: Path) -> list[Record]:
    """Those that the slice's rows vouch for."""
    with reading(path := records_file(rows_file)) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        records = [validated(Record, parse_json(line), number) for number, line in lines]
    by_digest, rows = {each.digest: each for each in records}, read_slice(rows_file)
    if changed := [row.finding_id for row in rows if row.source_digest not in by_digest]:
        raise ValueError(f"{path}: {changed[0]} changed after registration; restore the file")
    return [by_digest[str(row.source_digest)] for row in rows]
