"""The agent programs: how each is started, and what its output says of one session."""

import json
import os
import shutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from sota_bench.runs.commands import Finished
from sota_bench.runs.errors import CallError, NoAnswerError, StopError
from sota_bench.runs.failures import cause_in
from sota_bench.runs.keys import blanked
from sota_bench.runs.models.backoff import failure
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.usage import COUNTS, Usage, usage_from

#: In the home folder.
USAGE_FILE = "usage.json"
#: Unless the user says. With the programs' own waits, these outlast an overload of two minutes.
_RETRIES = 10


class Launch(NamedTuple):
    words: list[str]
    variables: dict[str, str] = {}
    #: The program's own files.
    readable: Sequence[Path] = ()


def _object(text: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


def _retries(provider: Provider) -> int:
    return _RETRIES if provider.retries is None else provider.retries


def _left_in(file: Path, start: int = 0) -> bytes:
    """The agent could have put a link or a pipe there."""
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                opened.seek(start)
                return opened.read()
    return b""


class Session:
    """One run of a plain command. It prints its answer, and may keep its usage in a file."""

    def __init__(self, home: Path) -> None:
        self.home, self.output = home, bytearray()
        #: So far.
        self.usage: Usage = {"calls": 1}

    def follow(self, output: bytes) -> None:
        """Take in what is new on standard output, and in the home folder."""
        self.output += output
        self.usage |= usage_from(_object(_left_in(self.home / USAGE_FILE)))

    def answer(self, done: Finished) -> Any:
        """Its last words, or the error that says what should happen next."""
        text = self.output.decode(errors="replace")
        try:
            said = json.loads(text)
        except (ValueError, RecursionError):
            said = text
        if isinstance(said, dict) and isinstance(said.get("usage"), dict):
            self.usage |= usage_from(said.pop("usage"))
        if done.status:
            # Only its last words can tell why: the lines before may quote the code that it read.
            told = said.get("error", "") if isinstance(said, dict) else ""
            cause = cause_in(str(told) + done.errors.strip().rpartition("\n")[2]).name
            raise CallError(f"the agent failed with exit status {done.status}", cause=cause)
        return said


class Preset(Session, ABC):
    """A program that prints its events as lines of JSON."""

    program: ClassVar[str]
    package: ClassVar[str]
    #: Those whose API it speaks. The first is its maker, and names its usual variables.
    providers: ClassVar[Sequence[str]]
    usual_address: ClassVar[str]
    #: All that is the same on every command line.
    options: ClassVar[Sequence[str]]

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.usage, self._rest = dict.fromkeys(COUNTS, 0), b""

    @classmethod
    def _installed(cls) -> Path:
        if not (found := shutil.which(cls.program)):
            raise StopError(f"{cls.program} is not on PATH; run: npm install -g {cls.package}")
        return Path(found).resolve()

    @classmethod
    def address(cls, provider: Provider) -> str:
        variable = f"{cls.providers[0].upper()}_BASE_URL"
        return provider.base_url or os.environ.get(variable) or cls.usual_address

    @classmethod
    @abstractmethod
    def launch(cls, model: str, provider: Provider, key: str, more: Sequence[str]) -> Launch: ...

    def _events(self, output: bytes) -> Iterator[dict[str, Any]]:
        *lines, self._rest = (self._rest + output).split(b"\n")
        for line in lines:
            event = _object(line)
            if event.get("type") != "stream_event":  # a message in pieces; the whole one follows
                self.output += line + b"\n"
            yield event

    def _unfinished(self, done: Finished) -> ValueError:
        if not self.output.strip():
            return StopError(f"{self.program} did not start ({done.complaint})")
        return ValueError(f"{self.program} broke off with exit status {done.status}")


class ClaudeCode(Preset):
    program, package, providers = "claude", "@anthropic-ai/claude-code", ("anthropic",)
    usual_address = "https://api.anthropic.com"
    _TOOLS = "Bash,Read,Edit,Write,Glob,Grep"
    options = (
        *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
        # Only the pieces of a message tell its tokens before the session ends.
        "--include-partial-messages",
        *("--safe-mode", "--setting-sources", "", "--strict-mcp-config"),
        *("--disable-slash-commands", "--tools", _TOOLS, "--allowedTools", _TOOLS),
        *("--permission-mode", "dontAsk"),
    )
    _SWITCHES = ("DISABLE_NONESSENTIAL_TRAFFIC", "NO_MODEL_FALLBACK", "DISABLE_REFUSAL_FALLBACK")

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._result: dict[str, Any] = {}
        self._call, self._models = Counter[str](), set[str]()

    @classmethod
    def launch(cls, model: str, provider: Provider, key: str, more: Sequence[str]) -> Launch:
        variables = {f"CLAUDE_CODE_{name}": "1" for name in cls._SWITCHES} | {
            "ANTHROPIC_API_KEY": key,
            "CLAUDE_CODE_MAX_RETRIES": str(_retries(provider)),
            "API_TIMEOUT_MS": str(round(provider.timeout * 1000)),
        }
        if (address := cls.address(provider)) != cls.usual_address:
            variables["ANTHROPIC_BASE_URL"] = address
        program = cls._installed()
        return Launch([str(program), *cls.options, "--model", model, *more], variables, [program])

    def _count(self, **counts: int) -> None:
        """The present call's counts, each in place of what was said of it before."""
        for name, count in counts.items():
            self.usage[name] += count - self._call[name]
            self._call[name] = count

    def _streamed(self, event: Any) -> None:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage), "model": str(model)}}:
                self._call = Counter()
                self._models.add(model)
                counts = usage_from(usage) | {"calls": 1, "output_tokens": 0}
                self._count(**{name: counts[name] for name in COUNTS if name in counts})
            case {"type": "message_delta", "usage": {"output_tokens": int(count)}}:
                self._count(output_tokens=count)

    def _total(self, result: dict[str, Any]) -> None:
        """Its `usage` can miss the last call, and it makes up a price for an unknown model."""
        self._result, models = result, result.get("modelUsage") or {}
        self._models.update(models)
        for name, keys in {
            "input_tokens": ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
            "output_tokens": ("outputTokens",),
            "cached_tokens": ("cacheReadInputTokens",),
            "cache_write_tokens": ("cacheCreationInputTokens",),
        }.items():
            total = sum(each.get(key, 0) for each in models.values() for key in keys)
            self.usage[name] = max(self.usage[name], total)
        if all(each.get("costBasis") != "unknown" for each in models.values()):
            self.usage["list_cost"] = result.get("total_cost_usd")

    def follow(self, output: bytes) -> None:
        for event in self._events(output):
            self._streamed(event.get("event"))
            if event.get("type") == "result":
                self._total(event)
        if self._models:
            self.usage["served_by"] = ", ".join(sorted(self._models))

    def answer(self, done: Finished) -> Any:
        match self._result:
            case {"is_error": False, "result": str(text)}:
                return text
            case {"stop_reason": "refusal"}:
                raise NoAnswerError("the model refused")
            case {"terminal_reason": "max_turns" | "budget_exhausted" | "prompt_too_long" as why}:
                raise NoAnswerError(f"the agent reached a limit of its own ({why})")
            case {"api_error_status": int(status), "result": str(text)}:
                raise failure(status, {}, text)
            case {"terminal_reason": "api_error", "result": str(text)}:
                raise failure(None, {}, text)
        raise self._unfinished(done)


def _each(flag: str, *values: str) -> list[str]:
    return [word for value in values for word in (flag, value)]


class Codex(Preset):
    program, package, providers = "codex", "@openai/codex", ("openai", "openai-compatible")
    usual_address = "https://api.openai.com/v1"
    options = (
        *("exec", "--json", "--skip-git-repo-check", "--strict-config", "--ignore-user-config"),
        # Our sandbox stands in for its own.
        *("--ignore-rules", "--sandbox", "danger-full-access"),
        *_each("-c", 'approval_policy="never"', 'web_search="disabled"', "agents.enabled=false"),
        *_each("-c", "project_doc_max_bytes=0", "skills.include_instructions=false"),
        *_each("-c", "skills.bundled.enabled=false", "analytics.enabled=false"),
        *_each("-c", "check_for_update_on_startup=false", 'model_provider="bench"'),
        *_each("-c", 'shell_environment_policy.exclude=["BENCH_KEY"]'),
        *_each("--disable", "plugins", "apps", "hooks", "goals", "image_generation"),
        *_each("--disable", "unbounded_connection_retries", "shell_snapshot"),
    )
    _FINAL = {
        "cyber_policy": "the model refused",
        "session_budget_exceeded": "the agent reached a limit of its own (its budget)",
        "context_window_exceeded": "the agent reached a limit of its own (its context)",
    }

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._end: dict[str, Any] = {}
        self._text = self._cause = ""
        self._positions = Counter[Path]()

    @classmethod
    def launch(cls, model: str, provider: Provider, key: str, more: Sequence[str]) -> Launch:
        program = cls._installed()
        if program.suffix == ".js":  # npm's launcher, which would need node in the sandbox
            package = program.parents[1]
            folders = (package / "node_modules" / "@openai", package.parent)
            found = (each for f in folders for each in f.glob("codex*/vendor/*/bin/codex"))
            program = next(found, program).resolve()
        has_helpers = (program.parent.parent / "codex-package.json").is_file()
        server = {"name": "bench", "env_key": "BENCH_KEY"} | {
            "base_url": cls.address(provider),
            # The two kinds of retry would multiply.
            "request_max_retries": 0,
            "stream_max_retries": _retries(provider),
            "stream_idle_timeout_ms": round(provider.timeout * 1000),
        }
        told = _each(
            "-c", *(f"model_providers.bench.{k}={json.dumps(v)}" for k, v in server.items())
        )
        words = [str(program), *cls.options, *told, "--model", model, *more, "-"]
        return Launch(words, {"BENCH_KEY": key}, [program.parents[1] if has_helpers else program])

    def _total(self, total: dict[str, Any]) -> None:
        counts = usage_from(total)
        if counts.get("input_tokens", 0) > self.usage["input_tokens"]:
            self.usage |= counts | {"calls": self.usage["calls"] + 1}

    def _logged(self) -> Iterator[Any]:
        """Only its own log has the tokens of each call, and of a session that fails."""
        for file in self.home.glob(".codex/sessions/*/*/*/rollout-*.jsonl"):
            for line in _left_in(file, self._positions[file]).split(b"\n")[:-1]:
                self._positions[file] += len(line) + 1
                yield _object(line)

    def follow(self, output: bytes) -> None:
        events = list(self._events(output))
        for event in (*self._logged(), *events):
            match event:
                case {"payload": {"thread_token_usage": dict(total)}} | {
                    "payload": {"info": {"total_token_usage": dict(total)}}
                }:
                    self._total(total)
                case {"payload": {"error": {"codex_error_info": str(cause)}}}:
                    self._cause = cause
                case {"item": {"type": "agent_message", "text": str(text)}}:
                    self._text = text
                case {"item": {"type": "command_execution" | "file_change"}}:
                    self._text = ""  # that was a remark along the way
                case {"type": "turn.completed" | "turn.failed"}:
                    self._total(event.get("usage") or {})
                    self._end = event

    def answer(self, done: Finished) -> Any:
        match self._end:
            case {"type": "turn.completed"}:
                return self._text
            case {"error": _} if self._cause in self._FINAL:
                raise NoAnswerError(self._FINAL[self._cause])
            case {"error": {"message": str(text)}}:
                if self._cause == "usage_limit_exceeded":
                    raise StopError(blanked(text)[:400])
                raise failure(None, {}, text)
        raise self._unfinished(done)


PRESETS: dict[str, type[Preset]] = {"claude-code": ClaudeCode, "codex": Codex}
