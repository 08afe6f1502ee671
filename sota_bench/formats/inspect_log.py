"""Inspect logs as journal entries, with a run for each epoch."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence, Set
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sota_bench.formats.run_folder import skip
from sota_bench.runs.journal import Entry

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample
    from inspect_ai.model import ModelOutput

Epoch = dict[str, Entry]
#: What Inspect writes next to its logs.
MANIFESTS = ("eval-set.json", "logs.json", "listing.json")
_STOPS = {"max_tokens": "cut_off", "model_length": "cut_off", "content_filter": "refused"}
#: The options of generation that Inspect leaves out of a task's identity, since they change how a
#: request travels and not what it asks.
_TRANSPORT = {
    *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections"),
    *("adaptive_connections", "batch", "cache", "cache_prompt"),
}
_LIMITS = {
    *("message_limit", "token_limit", "token_limit_type", "turn_limit"),
    *("time_limit", "working_limit", "cost_limit"),
}
_JSON_LOG = re.compile(rb'\s*\{\s*"version"\s*:\s*\d+\s*,\s*"status"\s*:\s*"\w+"\s*,\s*"eval"')


def require_inspect_ai(error: type[Exception] = ImportError) -> None:
    if not find_spec("inspect_ai"):
        command = 'pip install -e ".[inspect]"'
        raise error(f"Inspect is an extra; in a clone of sota_bench, run: {command}")


def reply_in(output: "ModelOutput") -> str | None:
    """The reply's text. As in our own runs, a refusal or a reply that was cut off has none."""
    return output.completion if output.choices and output.stop_reason not in _STOPS else None


def is_inspect_log(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".eval" or bool(_JSON_LOG.match(file.read(200)))


def _n_finished(epoch: Epoch) -> int:
    """A sample that Inspect could not finish is the only one with no `answer`."""
    return sum("answer" in entry for entry in epoch.values())


def _entry(sample: "EvalSample") -> Entry:
    """As in our own runs, a refusal or a reply that was cut off is no answer."""
    if sample.error or sample.invalidation:
        return {"error": sample.error.message if sample.error else "the sample was invalidated"}
    output = sample.output
    entry = {"answer": output.completion}
    if output.choices and output.stop_reason in _STOPS:
        ended = f"the reply ended with {output.stop_reason}"
        return entry | {"error": ended, "cause": _STOPS[output.stop_reason]}
    if output.completion.strip():
        return entry
    if sample.limit:
        limited = f"the sample reached its {sample.limit.type} limit"
        return entry | {"error": limited, "cause": "agent_limit"}
    parts = output.message.content if output.choices else ""
    if not isinstance(parts, str) and any(part.type == "reasoning" for part in parts):
        return entry | {"error": "the reply has only reasoning", "cause": "only_reasoning"}
    return entry


def _settings(log: "EvalLog") -> dict[str, Any]:
    """The settings that define a system, other than its model, task, solvers and seed."""
    spec, left_out = log.eval, {*_TRANSPORT, "seed"}
    roles = spec.model_dump(include={"model_roles"})["model_roles"] or {}
    return {
        **spec.model_generate_config.merge(log.plan.config).model_dump(exclude=left_out),
        **spec.config.model_dump(include=_LIMITS),
        "task_version": spec.task_version,
        "task_args": _without({"seed"}, spec.task_args),
        "solver parameters": [step.params for step in log.plan.steps],
        "model_args": spec.model_args,
        "model_roles": _without({*left_out, "base_url"}, roles),
    }


def _without(keys: Set[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without(keys, each) for key, each in value.items() if key not in keys}
    return [_without(keys, each) for each in value] if isinstance(value, list) else value


class _Log:
    """The parts of a log that decide whether it is a run of its own, and its epochs."""

    def __init__(self, path: Path) -> None:
        require_inspect_ai(ValueError)
        from inspect_ai.log import read_eval_log

        try:
            log = read_eval_log(path, resolve_attachments=True, exclude_fields={"events", "store"})
        except Exception as error:
            raise ValueError(f"{path} is not a readable Inspect log: {error!r:.200}") from None
        epochs: defaultdict[int, Epoch] = defaultdict(dict)
        for sample in log.samples or ():
            epochs[sample.epoch][str(sample.id)] = _entry(sample)
        spec, solvers = log.eval, "+".join(step.solver for step in log.plan.steps)
        self.path, self.epochs = path, [epochs[number] for number in sorted(epochs)]
        #: Shared by an evaluation's retries, and by the copies that scoring or converting it makes.
        self.task_id = spec.task_id
        self.status = "invalidated" if log.invalidated else log.status
        self.system, self.settings = f"{spec.model} on {spec.task} with {solvers}", _settings(log)
        #: The samples that it was to run.
        self.planned = set(map(str, spec.dataset.sample_ids or ())).union(*self.epochs)
        finished, started = sum(map(_n_finished, self.epochs)), log.stats.started_at or spec.created
        #: Of two logs that cannot both count, the one of the higher rank does.
        self.rank = self.status == "success", len(self.planned), finished, started


def _why_replaced(log: _Log, by: _Log) -> str | None:
    is_retry = bool(log.task_id) and log.task_id == by.task_id
    if log.status != "success" and (is_retry or log.planned <= by.planned):
        return f"its status is {log.status}, and {by.path.name} takes its place"
    if is_retry:
        return f"it is the same evaluation as {by.path.name}"
    if by.status == "success" and log.planned < by.planned:
        return f"it ran only {len(log.planned)} of the {len(by.planned)} samples of {by.path.name}"
    return None


def _difference(log: _Log, other: _Log) -> str | None:
    """Why two logs are not of one system. Objects are not quoted, since they may hold a key."""
    if log.system != other.system:
        return f"{log.path.name} is {log.system}, and {other.path.name} is {other.system}"
    differences = [
        name
        if isinstance(own, dict | list) or isinstance(theirs, dict | list)
        else f"{name} ({own!r:.40} and {theirs!r:.40})"
        for name, own in log.settings.items()
        if own != (theirs := other.settings[name])
    ]
    if differences:
        return f"{log.path.name} and {other.path.name} differ in {', '.join(differences)}"
    return None


def _chosen(logs: list[_Log], targets: Set[str]) -> list[_Log]:
    is_any_ours, chosen = any(log.planned & targets for log in logs), list[_Log]()
    for log in sorted(logs, key=attrgetter("rank"), reverse=True):
        if is_any_ours and log.planned and log.planned.isdisjoint(targets):
            skip(log.path, "its samples are of another slice")
        elif why := next(filter(None, (_why_replaced(log, other) for other in chosen)), None):
            skip(log.path, why)
        else:
            chosen.append(log)
    for log in chosen[1:]:
        if difference := _difference(chosen[0], log):
            raise ValueError(
                f"{log.path.parent} holds logs of several systems, which are not repeats: "
                f"{difference}. Name one log, or give each system a folder"
            )
    return chosen


def _repeats(log: _Log) -> list[Epoch]:
    if not log.epochs:
        raise ValueError(f"{log.path} holds no samples; its status is {log.status}")
    if log.status in ("success", "invalidated"):
        return log.epochs
    # An epoch that an interrupted evaluation had only begun is no repeat.
    most = max(map(_n_finished, log.epochs))
    kept = [epoch for epoch in log.epochs if _n_finished(epoch) == most]
    dropped = len(log.epochs) - len(kept)
    warnings.warn(
        f"{log.path} has the status {log.status}, with {most} of {len(log.planned)} samples done"
        + f"; its {dropped} shorter epochs are skipped" * bool(dropped)
        + ". Finish it with `inspect eval-retry`",
        stacklevel=2,
    )
    return kept


def read_logs(paths: Sequence[Path], targets: Set[str]) -> dict[Path, list[Epoch]]:
    """The epochs of the logs that are runs on these targets. The others are named in warnings.

    The replies are graded again, whatever scorer a log was made with.
    """
    return {log.path: _repeats(log) for log in _chosen(list(map(_Log, paths)), targets)}
