"""Grading the patches under runs/AGENT/ID/, and writing the result files of the Vul4Py harness."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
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
from sota_bench.tasks.repair.case import Evaluation, Patch
from sota_bench.tasks.repair.catalog import load_cases, patches_under
from sota_bench.tasks.repair.evaluation import NO_PATCH, as_predictions, evaluate
from sota_bench.tasks.repair.steps import chosen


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
) -> dict[str, dict[str, Evaluation]]:
    """Grade each agent's patch.diff files on the cases of a workspace or slice.

    It returns the grades by agent and case id, followed by those of the ceiling and the floor.
    `results` is results/ by default, or for a slice results/<its name>/.
    """
    for agent in agents:
        if not Path(runs, vul4py.folder_name(agent)).is_dir():
            raise ValueError(f"put {agent}'s patches in {Path(runs, agent, '<id>', 'patch.diff')}")
    everything = {case.id: case for case in load_cases(source)}
    cases = chosen(everything, only, f"the usable cases of {source}")
    path = slice_at(split_task(source)[0])
    written = Path(results or Path("results", path.stem if path else ""))
    grade = partial(evaluate, limits=limits, jobs=jobs, executor=executor)

    def grades(folder: Path, ids: Collection[str], call: bool) -> dict[str, Evaluation]:
        patches = {k: Patch(everything[k], text) for k, text in patches_under(folder, ids).items()}
        return grade(patches, evaluation_journal(folder), call=call)

    by_agent = {}
    for agent in agents:
        folder = Path(runs, agent)
        by_agent[agent] = dict.fromkeys(cases, NO_PATCH) | grades(folder, cases, call=True)
        for name, found in by_agent[agent].items():
            write_atomically(folder / name / "eval.json", json_text(_eval_json(agent, name, found)))
            write_atomically(folder / name / "eval.log", f"{found.reason}\n\n{found.log}")
        with warnings.catch_warnings(action="ignore"):  # the other cases may have no patch yet
            so_far = as_predictions(grades(folder, everything, call=False))
        write_atomically(written / f"{agent}.jsonl", predictions_text(so_far))
    if agents:
        vul4py.write_results(written, list(_stored(Path(runs), everything)))
    grade = partial(grade, journal=bounds_journal(Path(runs)))
    return by_agent | grade_bounds(cases.values(), grade, Path(), limits)[0]
