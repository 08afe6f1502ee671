"""The keys and the behaviour that systems have in common."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue

from sota_bench.core.capabilities import RunsCode
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.runs.budget import BudgetLimits
from sota_bench.runs.earlier import find_run
from sota_bench.runs.fingerprint import Identity, hashes_of, watched_files, words_of
from sota_bench.runs.journal import Writer
from sota_bench.runs.keys import note_key, note_settings
from sota_bench.runs.meter import Meter
from sota_bench.runs.modules import module_hashes
from sota_bench.runs.runner import Calls, Job
from sota_bench.runs.system import Setup
from sota_bench.storage.settings import Name, Settings, Texts

#: Rows, and the reply to the target that they share.
Replies = Iterable[tuple[Sequence[BenchEntry], Any]]


class BaseSystem(Settings):
    """Something that answers targets. Its fields are its keys in a release file."""

    name: Name
    #: Keyword arguments for a strategy, function or class.
    settings: dict[str, JsonValue] = {}
    #: Patterns of further files, such as prompts, whose change makes a new run.
    watch: Texts = []
    concurrency: int | None = Field(default=None, ge=1, le=512)
    timeout: float | None = Field(default=None, gt=0, le=86400)
    fetch_source: bool = False
    #: Whether a release of several models runs it for each. By default, if it uses a model.
    per_model: bool | None = None
    #: The most that one target may take, for a system whose calls we do not make ourselves.
    max_usage: BudgetLimits = BudgetLimits()

    @abstractmethod
    def load(self, setup: Setup, meter: Meter) -> Ask:
        """The function that answers one target. `meter` leads to the run's journal and budget."""

    @property
    def kind(self) -> str:
        """A word or two for pins and reports."""
        return type(self).__name__.removesuffix("System").lower()

    @property
    def described(self) -> str:
        """A description for a report. It must hold no secret."""
        return self.kind

    @property
    def is_rule_based(self) -> bool:
        """Whether it is a reference detector, which never uses a model."""
        return False

    @property
    def needs_source(self) -> bool:
        """Whether a row's commit has to be fetched for it."""
        return self.fetch_source

    @property
    def reads_prompt(self) -> bool:
        """Whether the wording of the task's question can change its answers."""
        return not self.is_rule_based

    @property
    def can_match_twins(self) -> bool:
        """Whether it can remember one target when it is asked about the next."""
        return not self.is_rule_based

    def uses_a_model(self, is_model_named: bool) -> bool:
        """Whether a model gives its answers, so that a training cutoff and a budget apply."""
        return not self.is_rule_based

    def check(self, setup: Setup) -> None:
        """Raise `ValueError` if it cannot do the task."""
        return

    def identity(self, setup: Setup) -> Identity:
        """By default, the subclass's own fields and the module that defines it."""
        own = self.model_dump(mode="json", exclude=set(BaseSystem.model_fields))
        files = module_hashes(type(self).__module__, setup.workspace)
        return self.identity_of([self.kind, own], setup, files=files, uses_provider=True)

    def identity_of(
        self,
        what: Any,
        setup: Setup,
        *,
        files: Iterable[tuple[str, str]] = (),
        command: str = "",
        prompt: Any = None,
        uses_provider: bool = False,
        **extras: Any,
    ) -> Identity:
        """`what` the system is, with the model, the prompt, its settings and its files."""
        files = [*files, *hashes_of(watched_files(self.watch, setup.workspace))]
        extras = {"fetch_source": self.fetch_source, **extras}
        if uses_provider and (provider := setup.provider):
            extras["provider"] = provider.identity
            files += [] if provider.is_known else module_hashes(provider.name, setup.workspace)
        names = (re.sub(r"\$\{?SOTA_BENCH_WORKSPACE\}?/", "", each) for each in words_of(command))
        words = [(name, setup.workspace / os.path.expanduser(name)) for name in names]
        facts = [setup.model, what, self.settings, prompt or setup.task.wording]
        return Identity(facts, files, words, extras)

    def question(self, row: BenchEntry, target: Target, setup: Setup) -> Target:
        """What it is asked about a row."""
        return setup.task.question(row, target)

    def _shown(self, question: Target, setup: Setup) -> Target:
        return setup.task.show(question, setup, self.needs_source)

    def _asker(self, setup: Setup, meter: Meter) -> Ask:
        ask = self.load(setup, meter)
        return lambda question: ask(self._shown(question, setup))

    @contextmanager
    def calls(self, setup: Setup, meter: Meter) -> Iterator[Calls]:
        """How the runner calls it. Code runs on threads only if `concurrency` says that it can."""
        yield Calls(self._asker(setup, meter), self.concurrency, self.timeout)

    @contextmanager
    def start(self, setup: Setup, writer: Writer) -> Iterator[Calls]:
        """Load it for one run, and hold it to the budget."""
        note_settings(self.settings)
        if provider := setup.provider:  # a function or a command can print the model's key too
            note_settings(provider.options)
            if provider.key_env:
                note_key(provider.key_env, os.environ.get(provider.key_env, ""))
        if isinstance(setup.task, RunsCode):
            setup.task.prepare(setup)
        most = self.max_usage.model_dump(exclude_none=True)
        meter = Meter(self.name, setup.model, setup.budget, writer, most, self.uses_a_model(False))
        with self.calls(setup, meter) as calls:
            yield replace(calls, meter=meter) if setup.budget.limits else calls

    def jobs(
        self,
        setup: Setup,
        questions: Mapping[str, Target],
        folder: Path,
        journals_of: Callable[[str], list[Path]],
        has_unknown_lines: bool = False,
    ) -> tuple[str, list[Job]]:
        """Its fingerprint, and a job for each repeat. `questions` are by row.

        `journals_of` gives the journal of each repeat for a fingerprint, in the system's `folder`.
        `has_unknown_lines` says that some rows name no line, and are asked about as whole files.
        """
        identity = self.identity(setup)
        if has_unknown_lines and self.reads_prompt:
            identity = replace(identity, extras={**identity.extras, "unknown_lines": True})
        # The order of the ids tells nothing about labels.
        targets = dict(sorted(questions.items(), key=lambda item: item[1].target_id))
        ids = {each.target_id for each in targets.values()}
        found, earlier = find_run(identity, self.reads_prompt, setup, folder, journals_of, ids)
        header = {"system": self.name, "slice": setup.slice, "model": setup.model}
        start = partial(self.start, setup)
        return found.value, [
            Job(journal, header | {"repeat": repeat}, targets, start, found, earlier=earlier)
            for repeat, journal in enumerate(journals_of(found.value), 1)
        ]

    def read(self, replies: Replies, setup: Setup) -> dict[str, Any]:
        """The answers by row. An unreadable reply gives none, and so counts as wrong."""
        answers: dict[str, Any] = {}
        for rows, reply in replies:
            with suppress(ValueError):
                answers |= {row.finding_id: setup.task.read(row.finding_id, reply) for row in rows}
        return answers
