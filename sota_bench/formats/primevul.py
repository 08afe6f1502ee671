"""PrimeVul's own files (Ding et al.): its functions, and the predictions that its scripts write."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle
from pathlib import Path, PurePosixPath
from typing import Any

from sota_bench.core.digests import slug
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry, Prediction, as_number, as_truth, on_line
from sota_bench.findings import cwe_ids
from sota_bench.formats.imports import store_import
from sota_bench.measure.scores import ScoreResult
from sota_bench.scorer import score
from sota_bench.storage.files import StrPath, json_lines, reading

_CREDIT = "Functions and labels from PrimeVul, by Ding et al."
_CPP = (".cc", ".cpp", ".cxx", ".hh", ".hpp")

Function = dict[str, Any]


def _units(path: Path) -> list[list[Function]]:
    """The file's functions in pairs, if its name or its content says so, or else one by one."""
    functions = {}
    with reading(path) as file:
        for number, record in json_lines(file):
            match record:
                case {"idx": int() | str(), "func": str(), "target": 0 | 1}:
                    functions[number] = record
                case _:
                    raise ValueError(f"line {number}: expected idx, func, and a target of 0 or 1")
        if not (records := list(functions.values())):
            raise ValueError("the file holds no function")
        twos = {line: records[2 * at : 2 * at + 2] for at, line in enumerate(list(functions)[::2])}
        odd = [line for line, two in twos.items() if {each["target"] for each in two} != {0, 1}]
        if (is_paired := "paired" in re.split(r"[\W_]", path.stem)) and odd:
            raise ValueError(f"line {odd[0]}: the next line is not this function's twin")
    commits = ({str(each.get("commit_id")) for each in two} for two in twos.values())
    if is_paired or (not odd and all(len(each) == 1 for each in commits)):
        return list(twos.values())
    return [[each] for each in records]


def cve_and_file(record: Function) -> dict[str, Any]:
    """PrimeVul writes "None" for what it does not know."""
    given = {name: record.get(name) for name in ("cve", "file_name")}
    return {k: v for k, v in given.items() if isinstance(v, str) and v not in ("", "None")}


def _row(name: str, record: Function, flaw: Function, pair: str | None) -> BenchEntry:
    """Both twins take the metadata of the vulnerable one, so that only their code differs."""
    suffix = PurePosixPath(str(flaw.get("file_name"))).suffix.lower()
    file, cwes = f"function.{'cpp' if suffix in _CPP else 'c'}", list(cwe_ids(flaw.get("cwe")))
    project, url = str(flaw.get("project") or ""), str(flaw.get("nvd_url"))
    return sparse_row(
        finding_id=name,
        repo=project,
        commit_sha=str(record.get("commit_id") or ""),
        file=file,
        line=1,
        line_unknown=True,
        ground_truth="vuln" if record["target"] else "secure",
        cwe=cwes,
        realized_outcome="labelled by PrimeVul",
        public_url=url if url.startswith("http") else None,
        notes=" ".join(re.findall(r"CVE-[\d-]+", str(flaw.get("cve")))),
        pair_id=pair,
        group=project or None,
        family=cwes[0] if cwes else None,
        source={file: record["func"]},
        extra=cve_and_file(flaw) or None,
    )


def _rows(path: Path) -> list[BenchEntry]:
    rows, copies = [], Counter[str]()
    for number, records in enumerate(_units(path), 1):
        flaw = max(records, key=lambda record: record["target"])
        for record in records:
            # One fixed function can be the twin in several pairs.
            copies[idx := str(record["idx"])] += 1
            name = idx if copies[idx] == 1 else f"{idx}#{copies[idx]}"
            rows.append(_row(name, record, flaw, f"pair-{number}" if records[1:] else None))
    return rows


def _prediction(line: str) -> Prediction:
    idx, label, *rest = [*line.split(), ""]
    if len(rest) > 2 or not label:
        raise ValueError("expected an idx, a label of 0 or 1 and a probability, between tabs")
    probability = as_number("the probability", rest[0]) if rest[1:] else None
    return Prediction(idx, "vuln" if as_truth("the label", label) else "secure", score=probability)


def _predictions(path: Path, rows: list[BenchEntry]) -> list[Prediction]:
    """An idx that several rows share is answered once for all of them, or once for each."""
    names, answers = defaultdict(list), defaultdict[str, dict[int, Prediction]](dict)
    for row in rows:
        names[row.finding_id.partition("#")[0]].append(row.finding_id)
    with reading(path) as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not line.lower().startswith("idx"):
                with on_line(number):
                    idx = (said := _prediction(line)).finding_id
                    if idx in names and len(answers[idx]) == len(names[idx]):
                        raise ValueError(f"duplicate idx {idx}, as on line {min(answers[idx])}")
                answers[idx][number] = said
        if names.keys().isdisjoint(answers):
            raise ValueError("no idx here is that of an imported function")
    if strays := answers.keys() - names.keys():
        warnings.warn(f"{len(strays)} idx in {path} name no function", stacklevel=3)
    return [
        replace(said, finding_id=name)
        for idx, given in answers.items()
        for name, said in zip(names[idx], cycle(given.values()))
    ]


def _files_in(folder: Path) -> tuple[Path, list[Path]]:
    found = sorted(folder.glob("primevul_test_paired.jsonl")) or sorted(folder.glob("*.jsonl"))
    if len(found) != 1:
        raise ValueError(f"{folder} holds {len(found)} JSONL files; give the path of one")
    return found[0], sorted(folder.glob("**/*pred*.t[sx][vt]"))


def import_primevul(
    path: StrPath, workspace: StrPath = ".", *, predictions: Iterable[StrPath] = ()
) -> tuple[str, dict[str, ScoreResult]]:
    """Register a JSONL file as a slice, and store each file of predictions as a system's run.

    Returns the slice's name, and each system's scores.
    """
    path, files = Path(path), list(map(Path, predictions))
    if path.is_dir():
        path, in_folder = _files_in(path)
        files = files or in_folder
    name, rows = slug(path.stem), _rows(path)
    # PrimeVul's scripts call every such file predictions.txt, in a folder named after the model.
    stems = [file.stem for file in files]
    systems = [f.stem if stems.count(f.stem) == 1 else f.resolve().parent.name for f in files]
    if len(set(systems)) < len(files):
        raise ValueError("two files of predictions have the same name and folder name; rename one")
    runs = {system: _predictions(file, rows) for system, file in zip(systems, files, strict=True)}
    store_import(
        workspace,
        name,
        rows,
        runs={slug(system): each for system, each in runs.items()},
        description=f"C and C++ functions, from {path.name}.",
        credit=_CREDIT,
        after_the_fact=bool(runs),
    )
    return name, {system: score(rows, each) for system, each in runs.items()}
