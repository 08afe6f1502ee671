"""How files stand for a system: its name, and which files of its folder are repeats.

A file that is no repeat is named in a warning.
"""

import os
import re
import warnings
from collections.abc import Mapping, Sequence, Set
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from sota_bench.grading import RecordedRun
from sota_bench.runs.failures import cause_of
from sota_bench.runs.journal import Entry
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import is_parquet

SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet", ".pq", ".eval", ".sarif")
#: A run is a repeat above the first share of the fullest run's rows, and gets a warning below
#: the second.
_REPEAT, _WHOLE = 0.5, 0.9


def _reached(run: RecordedRun) -> set[str]:
    """The rows that the system answered, or failed by its own fault."""
    causes = ((name, cause_of(each)) for name, each in run.failures.items())
    return {*run, *(name for name, cause in causes if cause and cause.is_final)}


def skip(what: Path | str, why: str) -> None:
    warnings.warn(f"{what} is skipped: {why}", stacklevel=2)


def in_order(name: str) -> str:
    """A key for sorting, by which run 2 comes before run 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)


def short_names(paths: Sequence[StrPath]) -> list[str]:
    """A name for the system of each file or folder: the shortest unique part of its path."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    bare = [path.with_suffix("") if path.suffix.lower() in SUFFIXES else path for path in whole]
    depths = range(1, max((len(path.parts) for path in whole), default=0))
    choices = chain(
        (["".join(path.parts[-at : -at + 1 or None]) for path in bare] for at in depths),
        [[path.name for path in whole]],
        (["/".join(path.parts[-at:]) for path in each] for each in (bare, whole) for at in depths),
    )
    numbered = [f"{path.name} ({number})" for number, path in enumerate(bare, 1)]
    return next((names for names in choices if len(set(names) - {"", "/"}) == len(paths)), numbered)


def run_files(path: Path) -> list[Path]:
    """A file, or a folder's files in order. A Parquet copy of another file is no further run."""
    if not path.is_dir():
        return [path]
    if is_parquet(path):
        raise ValueError(f"{path} is one table in parts, and not repeats; save it as one file")
    files = [each for each in path.glob("[!.~]*") if each.suffix.lower() in SUFFIXES]
    if not files:
        raise ValueError(f"{path} holds no {', '.join(SUFFIXES)} file")
    stems = {file.stem for file in files if not is_parquet(file)}
    files = [file for file in files if not (is_parquet(file) and file.stem in stems)]
    return sorted(files, key=lambda file: in_order(file.name))


def _joined(parts: tuple[RecordedRun, ...]) -> RecordedRun:
    answers, failures = dict[str, Any](), dict[str, Entry]()
    for part in parts:
        answers |= part
        failures |= part.failures
    return RecordedRun(answers, failures)


def repeats_in(by_file: Mapping[Path, list[RecordedRun]], rows: Set[str]) -> list[RecordedRun]:
    """The runs of a folder's files, without copies and without runs that had hardly begun.

    An unfinished run would count as wrong on every row that the system was never asked about.
    """
    everything = list(chain(*by_file.values()))
    if len(by_file) == 1:
        return everything
    reached = {file: rows & set(chain(*map(_reached, runs))) for file, runs in by_file.items()}
    if not (most := max(map(len, reached.values()))):
        return everything
    kept = dict[Path, list[RecordedRun]]()
    for file, runs in by_file.items():
        if not reached[file]:
            skip(file, "it has no reply about any row of this slice")
        elif same := [k for k, each in kept.items() if k.stem == file.stem and each == runs]:
            skip(file, f"it is a copy of {same[0].name}")
        else:
            kept[file] = runs
    if len(kept) > 1 and sum(map(len, reached.values())) == len(set(chain(*reached.values()))):
        names = ", ".join(file.name for file in kept)
        warnings.warn(f"{names} share no row, so they are read as parts of one run", stacklevel=2)
        return list(map(_joined, zip_longest(*kept.values(), fillvalue=RecordedRun({}, {}))))
    for file in list(kept):
        short = f"it reached {len(reached[file])} rows, where another run reached {most}"
        if len(reached[file]) <= _REPEAT * most:
            skip(file, short)
            del kept[file]
        elif len(reached[file]) < _WHOLE * most:
            advice = "The rest count as wrong; if it did not finish, move it out of the folder"
            warnings.warn(f"{file} is a repeat, but {short}. {advice}", stacklevel=2)
    return list(chain(*kept.values()))
