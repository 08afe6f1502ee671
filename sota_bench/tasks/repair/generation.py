"""One system's patches, as runs/<agent>/<id>/patch.diff."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sota_bench.core.context import Limits
from sota_bench.formats.vul4py import folder_name
from sota_bench.replies.parsing import UnreadableError
from sota_bench.runs.budget import Budget, BudgetLimits
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.modules import importing_from
from sota_bench.runs.sandbox import require_sandbox
from sota_bench.runs.spending import spending_in
from sota_bench.runs.system import Setup
from sota_bench.storage.files import StrPath, json_text, write_atomically
from sota_bench.storage.layout import generation_journal, private_folders
from sota_bench.storage.settings import validated
from sota_bench.systems.kinds import system_from
from sota_bench.systems.recorded import RecordedSystem
from sota_bench.systems.strategy import StrategySystem
from sota_bench.tasks.repair.catalog import load_cases
from sota_bench.tasks.repair.questions import case_target
from sota_bench.tasks.repair.steps import failure
from sota_bench.tasks.repair.task import RepairTask


def _refuse_others_patches(folder: Path, names: Collection[str]) -> None:
    for name in names:
        record = folder / name / "generation.json"
        is_ours = record.is_file() and b'"fingerprint"' in record.read_bytes()
        if (folder / name / "patch.diff").exists() and not is_ours:
            raise ValueError(
                f"{folder / name} has a patch that was made elsewhere; choose another --agent"
            )


def generate(
    agent: str,
    source: StrPath = "workspaces",
    *,
    system: Mapping[str, Any],
    model: str | None = None,
    provider: Mapping[str, Any] | None = None,
    budget: Mapping[str, float] | None = None,
    runs: StrPath = "runs",
    only: Collection[str] = (),
    limits: Limits = Limits(),
    jobs: int = 1,
) -> dict[str, str | None]:
    """Ask for each case's patch. Returns, by id, None or why there is none.

    `system`, `provider` and `budget` have the keys of those tables in a release file.
    """
    who = system_from({**system, "name": folder_name(agent), "concurrency": jobs})
    server = validated(Provider, provider) if provider else None
    lacks_model = isinstance(who, StrategySystem) and not (server and model)
    if lacks_model or isinstance(who, RecordedSystem):
        raise ValueError("give --program, --command, --python, or both --provider and --model")
    require_sandbox(limits)
    cases = load_cases(source, only)
    targets = {case.id: case_target(case) for case in cases}
    _refuse_others_patches(folder := Path(runs, agent), targets)
    setup = Setup(
        task=RepairTask(cases),
        slice=Path(source).name,
        model=(model := model or agent),
        provider=server,
        budget=Budget(validated(BudgetLimits, budget or {}), {}),
        private=[Path(runs), *private_folders(Path())],
        limits=limits,
        call=True,
    )
    with importing_from(Path()):
        who.check(setup)
        fingerprint, [job] = who.jobs(
            setup, targets, folder, lambda value: [generation_journal(folder, value)]
        )
        journal = job.do()
    if job.earlier:
        made = f"the patches in {job.journal} were made with {job.earlier.conditions}"
        warnings.warn(made, stacklevel=2)
    run = {"agent": agent, "model": model, "system": who.described, "fingerprint": fingerprint}
    reasons: dict[str, str | None] = {}
    for name, target in targets.items():
        entry = journal.entries[target.target_id]
        try:
            patch, reasons[name] = setup.task.read(name, entry.get("answer")), None
        except UnreadableError as error:
            patch, reasons[name] = None, str(error)
        except ValueError:
            patch, reasons[name] = None, failure(entry) or "the answer is not text"
        spent = asdict(spending_in([journal], [target.target_id], model, {}))
        record = {"format_version": 1, "vuln_id": name, "error": reasons[name], **run, **spent}
        write_atomically(folder / name / "generation.json", json_text(record))
        asked = target.task if system.keys() & {"command", "agent"} else target.prompt
        write_atomically(folder / name / "prompt.txt", asked)
        if patch is None:  # an older one would be graded as this system's; its journal keeps it
            (folder / name / "patch.diff").unlink(missing_ok=True)
        else:
            write_atomically(folder / name / "patch.diff", patch)
    return reasons
