"""The content hash of a slice: sorted rows of canonical JSON, as docs/formats.md defines it."""

import hashlib
import json
from collections.abc import Iterable
from itertools import islice, repeat
from json.encoder import encode_basestring
from operator import attrgetter
from typing import Any

from sota_bench._files import collector_paused
from sota_bench.schema import BenchEntry

# Neighbours that seldom differ between rows are encoded together, to save time and memory.
_ALWAYS = [
    "added_in_corpus_version",
    "commit_sha",
    "cwe",
    "embargo,evidence_date,excluded_from_scoring,expected_cvss_band,expected_cvss_vector",
    "file",
    "finding_id",
    "fp_killer",
    "ground_truth",
    "line",
    "notes",
    "owasp_labels",
    "public_url",
    "realized_outcome",
    "repo",
    "supersedes,variant,verified_at,verified_public,verified_state,vertical",
]
# Later fields are hashed only where they are set, so that older rows keep their hash.
_WHERE_SET = ["pair_id", "group,family,split,source_digest", "source"]
_ROW = "{" + ",".join(f'"{part.split(",")[0]}":%s' for part in _ALWAYS)
_ROW += "%s" * len(_WHERE_SET) + "}"
_BATCH, _REMEMBERED = 500, 5000
_encode = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


class _Texts(dict[Any, str]):
    """The JSON of one part of a row, made once for each value."""

    def __init__(self, part: str) -> None:
        self.names, self.always = part.split(","), part in _ALWAYS
        self.read = attrgetter(*self.names)

    def text(self, value: Any) -> str:
        if self.always and len(self.names) == 1:
            return str(value) if type(value) is int else _encode(value)
        values = zip(self.names, value if len(self.names) > 1 else [value], strict=True)
        text = "".join([f',"{k}":{_encode(v)}' for k, v in values if self.always or v is not None])
        return text.partition(":")[2] if self.always else text

    def __missing__(self, value: Any) -> str:
        if len(self) > _REMEMBERED:
            self.clear()
        self[value] = text = self.text(value)
        return text

    def of(self, rows: list[BenchEntry]) -> Iterable[str]:
        column: list[Any] = list(map(self.read, rows))
        kinds = set(map(type, column))
        if kinds == {str} and self.always and len(set(column)) * 2 > len(column):
            return map(encode_basestring, column)
        if dict in kinds:
            return map(self.text, column)
        return map(self.__getitem__, map(tuple, column) if list in kinds else column)


@collector_paused()
def fingerprint_dataset(dataset: Iterable[BenchEntry]) -> str:
    """SHA-256 over the rows' canonical JSON, whatever their order."""
    parts = list(map(_Texts, (*_ALWAYS, *_WHERE_SET)))
    # Tuples of encoded values sort as the rows' JSON would, in a fraction of the memory.
    encoded: list[tuple[str, ...]] = []
    rows = iter(dataset)
    while batch := list(islice(rows, _BATCH)):
        encoded += zip(*(part.of(batch) for part in parts), strict=True)
    encoded.sort()
    sha = hashlib.sha256()
    for start in range(0, len(encoded), _BATCH):
        lines = "\n".join(map(str.__mod__, repeat(_ROW), encoded[start : start + _BATCH]))
        sha.update((f"\n{lines}" if start else lines).encode("utf-8", "surrogatepass"))
    return f"sha256:{sha.hexdigest()}"
