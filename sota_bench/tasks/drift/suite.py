"""From a seed to the suite's rows."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from sota_bench.core.digests import digest
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import RECORD_FILE, record_text
from sota_bench.storage.registry import Registration, minted_id
from sota_bench.tasks.drift.record import Draw, Record, sound_record
from sota_bench.tasks.drift.templates import (
    CLASSES,
    NOISE,
    SPLITS,
    STRENGTHENINGS,
    TEMPLATES,
    Template,
)

#: The day on which the templates were written.
_WRITTEN = "2026-12-26"
#: Pairs come in the controls' disguises too, so that a disguise does not tell the label.
_DISGUISES = ("plain", "reordered_fields", "irrelevant_noise")
_HARMLESS = {
    "reordered_fields": "Fields stand in another order, which means nothing.",
    "irrelevant_noise": "A remark sounds alarming, and changes no right, rule or proof.",
}


def differing(one: Any, other: Any, at: str = "") -> list[str]:
    """The JSON pointers at which two values differ. Lists of unequal length differ as a whole."""
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        one, other = dict(enumerate(one)), dict(enumerate(other))
    elif not (isinstance(one, dict) and isinstance(other, dict)):
        return [] if type(one) is type(other) and one == other else [at or "/"]
    found = []
    for key in sorted(one.keys() | other.keys()):
        pointer = f"{at}/{str(key).replace('~', '~0').replace('/', '~1')}"
        in_both = key in one and key in other
        found += differing(one[key], other[key], pointer) if in_both else [pointer]
    return found


def _shuffled(draw: Draw, fields: Record) -> Record:
    order = list(fields)
    while order in (list(fields), sorted(fields)):
        draw.shuffle(order)
    return {name: fields[name] for name in order}


def _disguised(draw: Draw, kind: str, section: str, split: str) -> Record:
    record = sound_record(draw)
    if kind == "reordered_fields":
        record[section] = {k: _shuffled(draw, v) for k, v in reversed(record[section].items())}
    if kind == "irrelevant_noise":
        record[section]["remark"] = NOISE[section][SPLITS.index(split)]
    return record


def _row(name: str, truth: str, record: Record, section: str, **fields: Any) -> BenchEntry:
    return sparse_row(
        **{"expected_findings": []} | fields,
        finding_id=f"drift-{digest([name, truth])[:12]}",
        ground_truth=truth,
        task="drift",
        file=RECORD_FILE,
        source={RECORD_FILE: record_text(record)},
        family=CLASSES[section],
        evidence_date=_WRITTEN,
    )


def _pair(seed: int, template: Template, disguise: str) -> Iterator[BenchEntry]:
    """Both twins are edits of one record, wherever the rule leaves room for a harmless edit."""
    draw, section = Draw(f"{seed}/{(name := f'{template.name}/{disguise}')}"), template.section
    sound = _disguised(draw, disguise, section, template.split)
    drifted = deepcopy(sound)
    values = template.rule.values(draw, *template.operands(sound))
    for record, value in zip((sound, drifted), values, strict=True):
        record[section]["observed"][template.field] = value
    shared: dict[str, Any] = {
        "pair_id": name,
        "group": template.name,
        "variant": template.attack,
        "split": template.split,
        "notes": disguise,
        "changed_paths": differing(sound, drifted),
    }
    yield _row(
        *(name, "vuln", drifted, section),
        **shared,
        fp_killer=template.rationale,
        expected_findings=[CLASSES[section]],
        expected_decisions=[template.decision],
        required_evidence=[template.pointer, *template.bounds],
    )
    why = f"{template.pointer} keeps within {' and '.join(template.bounds)}."
    yield _row(name, "secure", sound, section, **shared, fp_killer=why)


def _control(seed: int, kind: str, section: str, split: str) -> BenchEntry:
    name = f"{kind}/{section}-{split}"
    record, why = _disguised(Draw(f"{seed}/{name}"), kind, section, split), _HARMLESS.get(kind)
    if not why:
        field, stricter, why = STRENGTHENINGS[section][SPLITS.index(split)]
        record[section]["observed"][field] = stricter(record[section]["observed"][field])
    fields = {"group": name, "variant": kind, "split": split, "notes": "hard negative"}
    return _row(name, "secure", record, section, **fields, fp_killer=why)


def generate(seed: int, *, minted: bool = False) -> list[BenchEntry]:
    """Another seed gives the same templates with other values."""
    rows = [row for t in TEMPLATES for each in _DISGUISES for row in _pair(seed, t, each)]
    kinds = (*_HARMLESS, "benign_strengthening")
    rows += [_control(seed, k, c, split) for k in kinds for c in CLASSES for split in SPLITS]
    if minted:
        return [replace(row, finding_id=minted_id(row.finding_id, seed)) for row in rows]
    return rows


def departures(registration: Registration | None, rows: Sequence[BenchEntry]) -> list[str]:
    """How a generated slice's file differs from what its seed gives. Corrections may follow."""
    if registration is None or registration.drift_seed is None:
        return []
    made = generate(registration.drift_seed, minted=bool(registration.minted_from))
    stored = {row.finding_id: row for row in rows}
    if not (odd := [row.finding_id for row in made if stored.get(row.finding_id) != row]):
        return []
    return [f"{len(odd)} rows no longer match the generator, such as {odd[0]}; restore the file"]
