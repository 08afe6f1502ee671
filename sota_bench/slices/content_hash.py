"""The content hash of a slice: sorted rows of canonical JSON, as docs/formats.md defines it."""

import hashlib
import json
from collections.abc import Iterable
from operator import attrgetter

from pydantic_core import to_json

from sota_bench.core.rows import REQUIRED_FIELDS, BenchEntry

#: The fields of sota_bench 0.1, which are hashed even where they are null.
_ALWAYS = sorted(
    [
        *REQUIRED_FIELDS,
        *("added_in_corpus_version", "embargo", "evidence_date", "excluded_from_scoring"),
        *("supersedes", "verified_at", "verified_public", "verified_state"),
    ]
)
#: Later fields are hashed only where they are set, so that older rows keep their hash.
_WHERE_SET = [
    *("pair_id", "group", "family", "split", "source_digest", "source", "end_line", "task"),
    *("other_files", "changed_paths", "expected_findings", "expected_decisions"),
    *("required_evidence", "places", "fix_commits", "fixed_commit", "fixed_places"),
]
_always, _where_set = attrgetter(*_ALWAYS), attrgetter(*_WHERE_SET)


def _canonical_json(row: BenchEntry) -> bytes:
    record = dict(zip(_ALWAYS, _always(row), strict=True))
    for name, value in zip(_WHERE_SET, _where_set(row), strict=True):
        if value is not None:
            record[name] = dict(sorted(value.items())) if name == "source" else value
    try:
        return to_json(record)
    except ValueError:  # it refuses half a surrogate pair, and otherwise gives the same bytes
        text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "surrogatepass")


def fingerprint_dataset(dataset: Iterable[BenchEntry]) -> str:
    """SHA-256 over the rows' canonical JSON, whatever their order."""
    sha = hashlib.sha256()
    for number, line in enumerate(sorted(map(_canonical_json, dataset))):
        sha.update(b"\n" + line if number else line)
    return f"sha256:{sha.hexdigest()}"
