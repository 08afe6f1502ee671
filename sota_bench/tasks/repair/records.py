"""Checked cases as facts from which another machine makes them again.

A record holds no source and no command. The records of a slice are next to its rows, in
NAME.cases.jsonl, and each row holds the digest of its record.
"""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from sota_bench.core.digests import digest
from sota_bench.formats.case_files import Sha
from sota_bench.formats.slices import read_slice
from sota_bench.formats.vul4py import Fix, Meta, Paths, RecordedTests
from sota_bench.storage.files import json_lines, reading
from sota_bench.storage.settings import validated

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


def records_file(rows_file: Path) -> Path:
    return rows_file.with_suffix(".cases.jsonl")


def read_records(rows_file: Path) -> list[Record]:
    """The record of each of the slice's rows."""
    with reading(path := records_file(rows_file)) as file:
        records = [validated(Record, value, line) for line, value in json_lines(file)]
    by_digest, rows = {each.digest: each for each in records}, read_slice(rows_file)
    if changed := [row.finding_id for row in rows if row.source_digest not in by_digest]:
        raise ValueError(f"{path}: {changed[0]} changed after registration; restore the file")
    return [by_digest[str(row.source_digest)] for row in rows]
