"""Claude Code and Codex: how each is started, and what its events say of a session."""

import json
import os
import re
import shutil
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from sota_bench.runs.errors import CallError, NoAnswerError, StopError, TransientError
from sota_bench.runs.hosts import host_of
from sota_bench.runs.models.responses import failure
from sota_bench.systems.gateway import Gateway, Route, json_object
from sota_bench.systems.model_calls import MESSAGES, RESPONSES, Api
from sota_bench.systems.sessions import Session

#: Unless the user says. With the programs' own waits, these outlast an overload of two minutes.
_RETRIES = 10
#: A command line, its environment variables, and the path of the program's own files.
_Launch = tuple[list[str], dict[str, str], Path]


@dataclass
class Preset(Session):
    """A program that prints its events as lines of JSON, and calls its model through a gateway."""

    route: Route
    arguments: Sequence[str]

    program: ClassVar[str]
    package: ClassVar[str]
    #: Those whose API it speaks. The first is its maker.
    providers: ClassVar[Sequence[str]]
    api: ClassVar[Api]
    #: All that is the same on every command line.
    options: ClassVar[Sequence[str]]

    @classmethod
    def installed(cls) -> Path:
        if not (found := shutil.which(cls.program)):
            raise StopError(f"{cls.program} is not on PATH; run: npm install -g {cls.package}")
        return Path(found).resolve()

    @abstractmethod
    def _launch(self, model: str, retries: int) -> _Launch: ...

    @abstractmethod
    def _answer_in(self, events: Iterator[dict[str, Any]]) -> str | None:
        """Its last words, or None if it did not finish. Raises the failure that it reports."""

    def may_go_on(self) -> bool:
        self.report(self.gateway.usage)
        return not self.gateway.is_over

    def work(self) -> Any:
        meter, retries = self.agent.meter, self.route.provider.retries
        retries = _RETRIES if retries is None else retries
        self.gateway = gateway = Gateway(self.route, self.account, self.blocked)
        try:
            with gateway:
                words, env, files = self._launch(meter.model, retries)
                for name in ("NO_PROXY", "no_proxy"):  # in a sandbox, our proxy replaces these
                    others = os.environ.get(name) or os.environ.get(name.swapcase())
                    env[name] = ",".join(filter(None, ["127.0.0.1", others]))
                done = self.run(words, env, [files], [host_of(gateway.url)])
        finally:
            self.report(gateway.usage)
            meter.has_replied |= bool(self.usage["calls"])
        if gateway.is_over and not self.account.stop:
            if gateway.error:
                raise gateway.error
            return ""  # the model ended with no words, but a repair's edits still count
        self.check_ending(done)
        if done.status and isinstance(gateway.error, CallError):
            if gateway.error.cause == "too_long":
                raise NoAnswerError("the agent reached a limit of its own (its context)")
            raise gateway.error
        events = map(json_object, bytes(self.output.data).split(b"\n"))
        if (answer := self._answer_in(events)) is not None:
            return answer
        if not self.output.data.strip():
            raise StopError(f"{self.program} did not start ({done.exit_summary})")
        raise ValueError(f"{self.program} stopped early with exit status {done.status}")

    def explained(self, error: CallError) -> CallError:
        if isinstance(error, TransientError) or error.cause == "forbidden":
            self.agent.meter.note_failure(self.target_id, self.agent.meter.model, error)
        return error if error is self.gateway.error else super().explained(error)


class ClaudeCode(Preset):
    program, package, providers = "claude", "@anthropic-ai/claude-code", ("anthropic",)
    api = MESSAGES
    _TOOLS = "Bash,Read,Edit,Write,Glob,Grep"
    options = (
        *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
        *("--safe-mode", "--setting-sources", "", "--strict-mcp-config"),
        *("--disable-slash-commands", "--tools", _TOOLS, "--allowedTools", _TOOLS),
        *("--permission-mode", "dontAsk"),
    )
    _SWITCHES = (
        *("DISABLE_NONESSENTIAL_TRAFFIC", "NO_MODEL_FALLBACK", "DISABLE_REFUSAL_FALLBACK"),
        # The end of a background task would start another turn, after the answer.
        "DISABLE_BACKGROUND_TASKS",
    )
    _LIMITS = (
        *("max_turns", "budget_exhausted", "prompt_too_long", "blocking_limit"),
        "rapid_refill_breaker",
    )

    def _launch(self, model: str, retries: int) -> _Launch:
        provider, program = self.route.provider, self.installed()
        variables = {f"CLAUDE_CODE_{name}": "1" for name in self._SWITCHES} | {
            "ANTHROPIC_BASE_URL": self.gateway.url,
            "ANTHROPIC_API_KEY": self.gateway.token,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(provider.max_output_tokens),
            "CLAUDE_CODE_MAX_RETRIES": str(retries),
            "API_TIMEOUT_MS": str(round(provider.timeout * 1000)),
        }
        return [str(program), *self.options, "--model", model, *self.arguments], variables, program

    def _answer_in(self, events: Iterator[dict[str, Any]]) -> str | None:
        # The first result answers the prompt. A later one could only be a remark.
        match result := next((each for each in events if each.get("type") == "result"), {}):
            case {"is_error": False, "result": str(text)}:
                return text
            case {"terminal_reason": why} if why in self._LIMITS:
                raise NoAnswerError(f"the agent reached a limit of its own ({why})")
            case {"terminal_reason": "api_error", "result": str(text)}:
                raise failure(result.get("api_error_status"), {}, text)
        return None


def _each(flag: str, *values: str) -> list[str]:
    return [word for value in values for word in (flag, value)]


class Codex(Preset):
    program, package, providers = "codex", "@openai/codex", ("openai", "openai-compatible")
    api = RESPONSES
    options = (
        *("exec", "--json", "--skip-git-repo-check", "--strict-config", "--ignore-user-config"),
        # Our sandbox stands in for its own.
        *("--ephemeral", "--ignore-rules", "--sandbox", "danger-full-access"),
        *_each("-c", 'approval_policy="never"', 'web_search="disabled"', "agents.enabled=false"),
        *_each("-c", "project_doc_max_bytes=0", "skills.include_instructions=false"),
        *_each("-c", "skills.bundled.enabled=false", "analytics.enabled=false"),
        *_each("-c", "check_for_update_on_startup=false", 'model_provider="bench"'),
        *_each("--disable", "plugins", "apps", "hooks", "goals", "image_generation"),
        *_each("--disable", "unbounded_connection_retries", "shell_snapshot"),
    )
    #: Its events tell of a limit only in words.
    _LIMITS = re.compile(r"ran out of room in the model's context|budget exhausted")

    def work(self) -> Any:
        # Codex sends the access program only to its built-in provider, which ours is not.
        found = re.search(r"--cyber-access-program[ =](\w+)", " ".join(self.arguments))
        additions = {"access_programs": {"cyber": found[1]}} if found else {}
        self.route = replace(self.route, additions=additions, hides_overloads=True)
        return super().work()

    def _launch(self, model: str, retries: int) -> _Launch:
        program = self.installed()
        if program.suffix == ".js":  # npm's launcher, which would need node in the sandbox
            package = program.parents[1]
            folders = (package / "node_modules" / "@openai", package.parent)
            found = (each for f in folders for each in f.glob("codex*/vendor/*/bin/codex"))
            program = next(found, program).resolve()
        has_helpers = (program.parent.parent / "codex-package.json").is_file()
        server = {
            "name": "bench",
            "env_key": "BENCH_KEY",
            "base_url": self.gateway.url,
            # The two kinds of retry would multiply.
            "request_max_retries": 0,
            "stream_max_retries": retries,
            "stream_idle_timeout_ms": round(self.route.provider.timeout * 1000),
        }
        told = (f"model_providers.bench.{key}={json.dumps(each)}" for key, each in server.items())
        options = [*self.options, *_each("-c", *told), "--model", model, *self.arguments]
        files = program.parents[1] if has_helpers else program
        return [str(program), *options, "-"], {"BENCH_KEY": self.gateway.token}, files

    def _answer_in(self, events: Iterator[dict[str, Any]]) -> str | None:
        last_words = ""
        for event in events:
            match event:
                case {"item": {"type": "agent_message", "text": str(text)}}:
                    last_words = text
                case {"item": {"type": "command_execution" | "file_change"}}:
                    last_words = ""  # that was a remark along the way
                case {"type": "turn.completed"}:
                    return last_words
                case {"type": "turn.failed", "error": {"message": str(text)}}:
                    if not self._LIMITS.search(text):
                        raise failure(None, {}, text)
                    limit = "the agent reached a limit of its own (its context or budget)"
                    raise NoAnswerError(limit)
        return None


PRESETS: dict[str, type[Preset]] = {"claude-code": ClaudeCode, "codex": Codex}
