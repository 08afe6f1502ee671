"""CWEs for the rules of a scanner that names none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache

from sota_bench.core.rows import as_list
from sota_bench.findings import Finding, field_cwes, first_given
from sota_bench.formats.imports import read_rows
from sota_bench.storage.files import StrPath

#: CWEs by rule, or by a pattern of rules.
CweMap = Mapping[str, Sequence[str]]

_RULE_COLUMNS = ("rule", "rule_id", "ruleid", "check_id")
_CWE_COLUMNS = ("cwe", "cwes", "cwe_id", "cwe_ids", "cweids")


def _mapping(cells: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
    rule, cell = (first_given(cells, names) or "" for names in (_RULE_COLUMNS, _CWE_COLUMNS))
    parts = as_list(cell)
    # In "CWE-327: MD 5" the bare number is no CWE; in "CWE-79, 80" it is.
    cwes = field_cwes(parts if all(map(field_cwes, parts)) else cell)
    if not (rule and cwes):
        raise ValueError(f"give a rule and a cwe such as CWE-89, not {rule!r:.80} and {cell!r:.80}")
    return rule, cwes


def read_cwe_map(path: StrPath | None) -> dict[str, tuple[str, ...]]:
    """Read a table with the columns `rule` and `cwe`. A rule may be a pattern, such as `B6*`."""
    cwe_map: dict[str, tuple[str, ...]] = {}
    for rule, cwes in read_rows(path, _RULE_COLUMNS, _mapping) if path else ():
        cwe_map[rule] = tuple(dict.fromkeys(cwe_map.get(rule, ()) + cwes))
    return cwe_map


def with_cwes(findings: Iterable[Finding], cwe_map: CweMap) -> list[Finding]:
    """The findings, each with the CWEs of every entry that matches its rule added to its own."""

    @cache
    def joined(rule: str, own: tuple[str, ...]) -> tuple[str, ...]:
        matching = (key for key in cwe_map if key == rule or fnmatchcase(rule, key))
        return tuple(dict.fromkeys([*own, *(c for k in matching for c in field_cwes(cwe_map[k]))]))

    return [
        each if (cwes := joined(each.rule, each.cwes)) == each.cwes else replace(each, cwes=cwes)
        for each in findings
    ]
