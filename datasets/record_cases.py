"""Write a slice of recorded repair cases, as vul4py_v1 was written.

Run: python datasets/record_cases.py datasets/NAME.jsonl workspaces/ID ...

Each case must have been prepared from a CSV, and have passed `sota-bench repair check`.
Afterwards, register the slice with `sota-bench register`.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry
from sota_bench.formats.vul4py import Meta, case_row
from sota_bench.storage.files import jsonl_text, write_atomically
from sota_bench.storage.settings import read_json, validated
from sota_bench.tasks.repair.identities import bare_id, short_id
from sota_bench.tasks.repair.real_case import Check
from sota_bench.tasks.repair.records import Record, records_file


def record_of(folder: Path) -> Record:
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


def row_of(record: Record) -> BenchEntry:
    return case_row(record, evidence_date=record.fix_date or None, source_digest=record.digest)


def write_slice(rows_file: Path, folders: Iterable[Path]) -> None:
    records = list(map(record_of, folders))
    write_atomically(rows_file, jsonl_text(row_record(row_of(each)) for each in records))
    write_atomically(records_file(rows_file), jsonl_text(each.model_dump() for each in records))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    write_slice(Path(sys.argv[1]), map(Path, sys.argv[2:]))
