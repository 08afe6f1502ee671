"""Showing a case to a system, and getting its patch."""

import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from sota_bench.core.context import Limits
from sota_bench.core.targets import PatchTarget, Target, id_of
from sota_bench.core.task import Assignment, Context
from sota_bench.runs.commands import Finished, run_command
from sota_bench.runs.errors import CallError, NoAnswerError, StopError
from sota_bench.runs.hosts import Blocked, explained
from sota_bench.runs.keys import note_settings
from sota_bench.runs.network import Network
from sota_bench.runs.sandbox import sandbox_hiding, scratch_folder
from sota_bench.storage.git import outside_git
from sota_bench.systems.working_copy import AGENT_SECONDS, prompt_variable, working_copy
from sota_bench.tasks.repair.case import RepairCase
from sota_bench.tasks.repair.evaluation import baseline_feedback
from sota_bench.tasks.repair.patches import diff_of
from sota_bench.tasks.repair.trees import LINK, File, Folder, difference

_IN_PLACE = "Edit the files in the current folder.\n"
_LITTER = re.compile(r"(^|/)(\.[^/]+|venv|node_modules|[^/]+\.egg-info)/|\.(orig|rej)$")


class _CaseTarget(Target):
    """A case as the runner holds it. Trees are large, so one is read only when it is shown."""

    def with_source(self) -> PatchTarget:
        return shown(self, Limits())

    @property
    def task(self) -> str:
        return self.with_source().task

    @property
    def prompt(self) -> str:
        return self.with_source().prompt


def case_target(case: RepairCase) -> Target:
    return _CaseTarget(id_of([case._tree_digest, case.hint]), {"case": case})


def shown(question: Target, limits: Limits) -> PatchTarget:
    """All that a system may see of a case."""
    case: RepairCase = question.input["case"]
    tree = case.view()
    seen = {
        "places": [place._asdict() for place in case.hint if place.file in tree],
        "files": {name: tree[name] for name in case._shown(tree)},
        "tree": tree,
    }
    return PatchTarget(question.target_id, seen, partial(baseline_feedback, case, limits=limits))


def assignment(question: Target) -> Assignment:
    """An agent's prompt and files. The task's example has no case, and so nothing to hide."""
    target, case = question.with_source(), question.input.get("case")
    private = case._private() if case else ()
    return Assignment(target.task + _IN_PLACE, target.input["tree"], tracked=True, private=private)


def patch_in(folder: Path, given: Assignment, withheld: Collection[str] = ()) -> str:
    """An agent's edits as a diff. It has not deleted the files that were withheld from it."""
    before, left = {name: File(text.encode()) for name, text in given.files.items()}, Folder(folder)
    kept = {name: left[name] for name in left if name in before or not _LITTER.search(name)}
    after = {name: before[name] for name in withheld if name in before}
    after |= {name: file for name, file in kept.items() if file.mode != LINK}
    return diff_of(changes, before) if (changes := difference(before, after)) else ""


def patch_by_command(
    line: str, told: Mapping[str, str], seconds: float | None, context: Context, question: Target
) -> str:
    """Run a command in the case's tree, where it cannot reach a fix or a hidden test."""
    target, given = question.with_source(), assignment(question)
    asked = {"input": {"places": target.input["places"]}, "prompt": given.prompt}
    note_settings(line)
    words, blocked = ["/bin/sh", "-c", line], Blocked()
    run: Callable[..., Finished] = run_command
    with working_copy(given) as root, scratch_folder() as scratch:
        if context.limits.sandbox:
            words = [*sandbox_hiding([*context.private, *given.private]), *words]
            run = Network(context.hosts, blocked).run
        env = outside_git(os.environ) | dict.fromkeys(("PWD", "OLDPWD"), str(root))
        try:
            done = run(
                words,
                cwd=root,
                timeout=seconds or AGENT_SECONDS,
                env=env | {**told, **prompt_variable(given.prompt, scratch, seen_as=scratch)},
                stdin=json.dumps({"target_id": target.target_id, **asked}).encode() + b"\n",
            )
        finally:
            if context.record_session:
                context.record_session(target.target_id, blocked.counts)
        if done.status in (126, 127):
            raise StopError(
                f"the agent cannot be started ({done.exit_summary}); name its files by their full "
                "paths, since it runs in the case's tree"
            )
        if done.timed_out:
            raise explained(NoAnswerError(f"the agent {done.exit_summary}"), blocked.counts)
        if done.status:
            raise explained(CallError(f"the agent failed with {done.exit_summary}"), blocked.counts)
        reply = patch_in(root, given) or done.output.decode(errors="replace")
    if not reply.strip() and blocked.counts:
        raise explained(NoAnswerError("the agent ended without a patch"), blocked.counts)
    return reply
