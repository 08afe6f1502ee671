"""Recorded runs on PrimeVul pairs, in the layout of ZeroPath's Opus 4.6 study."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomlkit

from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.findings import cwe_ids
from sota_bench.formats.imports import store_import
from sota_bench.formats.primevul import cve_and_file
from sota_bench.measure.scores import RepeatScores
from sota_bench.scorer import score_repeats
from sota_bench.storage.files import StrPath, parse_json, reading
from sota_bench.storage.tables import refuse_repeats

NAME = "primevul-runs"
_NAIVE = "no-justification"
_CREDIT = (
    "Runs and model judgments by ZeroPath (ZeroPathAI/opus-benchmark), "
    "on pairs from PrimeVul by Ding et al."
)
_JUDGED = {"correct": "; model-judged to be the CVE", "incorrect": "; model-judged not the CVE"}
_KEYS: dict[str, dict[str, type]] = {
    "diffed": {
        **dict.fromkeys(("vuln_sha256", "benign_sha256", "commit_id", "project"), str),
        **dict.fromkeys(("num_vuln_findings", "num_benign_findings"), int),
        **dict.fromkeys(("vuln_only", "benign_only"), list),
    },
    "judged": {"vuln_sha256": str, "num_correct": int},
    "analysis": {"func_sha256": str},
}

Records = list[dict[str, Any]]


def _read(run: Path, kind: str) -> Records:
    path = run / f"{kind}.json"
    if kind == "analysis" and not path.exists():
        return []
    with reading(path) as file:
        records = parse_json(file.read())
        if not isinstance(records, list):
            raise ValueError("expected a JSON list")
        for number, record in enumerate(records, 1):
            for key, expected in _KEYS[kind].items():
                if not (isinstance(record, dict) and isinstance(record.get(key), expected)):
                    raise ValueError(f"item {number}: {key} is missing, or of the wrong type")
        if kind != "analysis":
            refuse_repeats(enumerate((each["vuln_sha256"] for each in records), 1), "item")
    return records


def _row_id(pair: dict[str, Any], side: str) -> str:
    # Pairs share commits and fixed functions; only the vulnerable function identifies one.
    return f"{pair['vuln_sha256']}-{side}"


def _rows(pair: dict[str, Any], cwe: list[str], extra: dict[str, Any]) -> list[BenchEntry]:
    return [
        sparse_row(
            finding_id=_row_id(pair, side),
            repo=pair["project"],
            commit_sha=pair["commit_id"],
            file=pair[f"{side}_sha256"],
            line=1,
            ground_truth=label,
            variant=side,
            cwe=cwe,
            realized_outcome="labelled by PrimeVul",
            pair_id=pair["vuln_sha256"],
            group=pair["project"],
            family=cwe[0] if cwe else None,
            extra=extra or None,
        )
        for side, label in (("vuln", "vuln"), ("benign", "secure"))
    ]


def _objects(given: Any) -> Records:
    return [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []


def _described(finding: Any, note: str) -> str:
    finding = finding if isinstance(finding, dict) else {}
    [said] = _objects([finding.get("undesired_operation")]) or [finding]
    texts = (said.get(key) for key in ("short_description", "long_description", "description"))
    title = f"{', '.join(cwe_ids(said.get('cwes'))) or 'No CWE'} ({note})"
    return "\n".join([title, *(text for text in texts if isinstance(text, str))])


def _reply(pair: dict[str, Any], side: str, judged: dict[str, Any]) -> str:
    """The findings on one twin, with what the study's judge, a model, made of them."""
    judgments = _objects(judged.get("judgments")) if side == "vuln" else []
    texts = []
    for finding in pair[f"{side}_only"]:
        verdicts = (each.get("verdict") for each in judgments if each.get("finding") == finding)
        note = "only in this twin" + _JUDGED.get(str(next(verdicts, None)), "")
        texts.append(_described(finding, note))
    shared = (each.get(f"{side}_finding") for each in _objects(pair.get("shared")))
    texts += [_described(finding, "in both twins") for finding in shared]
    return "\n\n".join(texts) or ("" if pair[f"num_{side}_findings"] else "No findings.")


def _predictions(diffed: Records, judged: Records) -> list[Prediction]:
    """A finding that the judge skipped counts as not being the known flaw."""
    known = {record["vuln_sha256"]: record["num_correct"] for record in judged}
    judgments = {record["vuln_sha256"]: record for record in judged}
    return [
        Prediction(
            _row_id(pair, side),
            "vuln" if pair[f"num_{side}_findings"] else "secure",
            judged=(len(pair[f"{side}_only"]), right),
            reply=_reply(pair, side, judgments.get(pair["vuln_sha256"], {})),
        )
        for pair in diffed
        for side, right in (("vuln", known.get(pair["vuln_sha256"], 0)), ("benign", 0))
    ]


def _release(strategies: Iterable[str]) -> dict[str, Any]:
    names = sorted(strategies, key=lambda name: name != _NAIVE)
    naive, *methods = ({"name": name, "predictions": f"runs/{NAME}/{name}"} for name in names)
    model = tomlkit.item("Claude Opus 4.6").comment("If these are your own runs, name your model.")
    systems = {"primary": {"method": names[-1]}, "naive": naive, "methods": methods}
    return {"label": "claude-opus-4.6", "model": model, **systems}


def import_primevul_runs(path: StrPath, workspace: StrPath = ".") -> dict[str, RepeatScores]:
    """Register the pairs as a slice, store the runs, and write a release file that compares them.

    Returns each strategy's scores.
    """
    folders = sorted(file.parent for file in Path(path).glob("**/runs/*/diffed.json"))
    if not folders:
        raise ValueError(f"found no <strategy>/runs/<n>/diffed.json under {path}")
    pairs: dict[str, dict[str, Any]] = {}
    cwes: dict[str, list[str]] = {}
    extras: dict[str, dict[str, Any]] = defaultdict(dict)
    runs: dict[str, dict[str, list[Prediction]]] = defaultdict(dict)
    for folder in folders:
        diffed, judged, analysis = (_read(folder, kind) for kind in _KEYS)
        pairs |= {pair["vuln_sha256"]: pair for pair in diffed}
        for record in (*judged, *(each for each in analysis if each.get("target") == 1)):
            function = record.get("vuln_sha256") or record["func_sha256"]
            cwes[function] = re.findall(r"CWE-\d+", str(record.get("cwe")))
            extras[function] |= cve_and_file(record)
        runs[folder.resolve().parents[1].name][folder.name] = _predictions(diffed, judged)
    rows = [
        row for key in sorted(pairs) for row in _rows(pairs[key], cwes.get(key, []), extras[key])
    ]
    scores = {name: score_repeats(rows, repeats.values()) for name, repeats in runs.items()}
    store_import(
        workspace,
        NAME,
        rows,
        metric="pair_correct",
        runs={f"{name}/run-{n}": each for name in runs for n, each in runs[name].items()},
        releases={NAME: _release(runs)} if len(runs) > 1 else {},
        description="C and C++ functions before and after the fix of a CVE.",
        credit=_CREDIT,
        after_the_fact=True,
    )
    return scores
