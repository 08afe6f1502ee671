"""Grading the patches under runs/<agent>/<id>/, and writing the results beside them."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sota_bench.core.context import Limits
from sota_bench.formats import vul4py
from sota_bench.formats.imports import predictions_text
from sota_bench.formats.slices import split_task
from sota_bench.storage.files import StrPath, json_text, parse_json, reading, write_atomically
from sota_bench.storage.layout import bounds_journal, evaluation_journal
from sota_bench.storage.registry import slice_at
from sota_bench.tasks.repair.bounds import grade_bounds
from sota_bench.tasks.repair.case import OUTCOMES, Evaluation, RepairCase
from sota_bench.tasks.repair.catalog import load_cases
from sota_bench.tasks.repair.evaluation import CEILING, FLOOR, as_predictions, evaluate
from sota_bench.tasks.repair.patches import read_patch
from sota_bench.text.display import Tabular


@dataclass(frozen=True)
class Standings(Tabular):
    """Evaluations by case id: each agent's, and those of the true fix and the empty patch."""

    agents: dict[str, dict[str, Evaluation]]
    ceiling: dict[str, Evaluation]
    floor: dict[str, Evaluation]
    #: How many of those two's grades were recorded earlier, if any were.
    note: str = ""

    def _rows(self) -> dict[str, dict[str, Evaluation]]:
        return self.agents | {CEILING: self.ceiling, FLOOR: self.floor}

    def _records(self) -> list[dict[str, Any]]:
        records = []
        for name, evaluations in self._rows().items():
            counts = Counter(each.outcome for each in evaluations.values())
            share = {"cases": len(evaluations), "fix_rate": counts["fixed"] / len(evaluations)}
            outcomes: dict[str, int] = {each: counts[each] for each in OUTCOMES}
            records.append({"agent": name, **share, **outcomes})
        return records


def _eval_json(agent: str, case: str, found: Evaluation) -> dict[str, Any]:
    codes = [vul4py.return_code(counts) for counts in (found.baseline, found.security)]
    # That tool's users work out `plausible` from the two codes, so they must agree with it.
    if found.outcome == "harness_error":
        codes = [-1, -1]
    elif found.outcome != "fixed" and codes[1] == 0 and codes[0] == 0:
        codes[1] = 124 if found.outcome == "timed_out" else 1
    return {
        "format_version": 1,
        "agent": agent,
        "vuln_id": case,
        "outcome": found.outcome,
        "apply_ok": found.baseline is not None,
        "plausible": found.outcome == "fixed",
        "functional_rc": codes[0],
        "exploit_rc": codes[1],
        "func_ok": codes[0] == 0,
        "exploit_ok": codes[1] == 0,
        "func_pfes": vul4py.pfes(found.baseline),
        "exploit_pfes": vul4py.pfes(found.security),
        "restored": found.restored,
        "elapsed_s": found.seconds,
        "notes": found.reason,
    }


def _stored(runs: Path, ids: Collection[str]) -> Iterator[dict[str, Any]]:
    """Our eval.json files for these cases, from earlier commands too."""
    for path in sorted(runs.glob("*/*/eval.json")):
        if path.parent.name in ids:
            with reading(path) as file:
                match parse_json(file.read()):
                    case {"format_version": 1, "plausible": bool()} as record:
                        yield {**record, "agent": path.parent.parent.name}


def patches_under(folder: Path, cases: Sequence[RepairCase]) -> dict[str, str]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; put patches in {folder / 'ID' / 'patch.diff'}")
    files = {case.id: folder / case.id / "patch.diff" for case in cases}
    patches = {name: read_patch(file) for name, file in files.items() if file.is_file()}
    if missing := len(cases) - len(patches):
        counted = f"{missing} of {len(cases)} cases, which count as not fixed"
        warnings.warn(f"{folder} has no patch.diff for {counted}", stacklevel=2)
    return patches


def evaluate_agents(
    agents: Sequence[str],
    source: StrPath = "workspaces",
    *,
    runs: StrPath = "runs",
    results: StrPath | None = None,
    only: Collection[str] = (),
    limits: Limits = Limits(),
    jobs: int = 1,
    executor: Executor | None = None,
) -> Standings:
    """Grade each agent's patch.diff files on the cases of a workspace or slice.

    `results` is results/ by default, or for a slice results/<its name>/.
    """
    for agent in agents:
        if not Path(runs, vul4py.folder_name(agent)).is_dir():
            raise ValueError(f"put {agent}'s patches in {Path(runs, agent, '<id>', 'patch.diff')}")
    cases, path = load_cases(source, only), slice_at(split_task(source)[0])
    grade = partial(evaluate, limits=limits, jobs=jobs, executor=executor)
    everything = load_cases(source) if only else cases
    written = Path(results or Path("results", path.stem if path else ""))
    by_agent = {}
    for agent in agents:
        folder = Path(runs, agent)
        journal = evaluation_journal(folder)
        by_agent[agent] = grade(cases, patches_under(folder, cases), journal)
        for name, found in by_agent[agent].items():
            write_atomically(folder / name / "eval.json", json_text(_eval_json(agent, name, found)))
            write_atomically(folder / name / "eval.log", f"{found.reason}\n\n{found.log}")
        with warnings.catch_warnings(action="ignore"):
            so_far = grade(everything, patches_under(folder, everything), journal, call=False)
        write_atomically(written / f"{agent}.jsonl", predictions_text(as_predictions(so_far)))
    if agents:
        vul4py.write_results(written, list(_stored(Path(runs), {case.id for case in everything})))
    bounds = grade_bounds(cases, partial(grade, journal=bounds_journal(Path(runs))), Path(), limits)
    return Standings(by_agent, bounds.evaluations[CEILING], bounds.evaluations[FLOOR], bounds.note)
