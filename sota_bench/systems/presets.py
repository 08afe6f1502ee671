"""The agent programs: how each is started, and what its output says of one session."""

import json
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from sota_bench.runs.commands import Finished, Recent
from sota_bench.runs.errors import CallError, NoAnswerError, StopError
from sota_bench.runs.failures import cause_in
from sota_bench.runs.models.backoff import failure
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.usage import Usage, usage_from
from sota_bench.systems.gateway import Gateway, json_object
from sota_bench.systems.model_calls import MESSAGES, RESPONSES, Api

#: In the home folder.
USAGE_FILE = "usage.json"
#: Unless the user says. With the programs' own waits, these outlast an overload of two minutes.
_RETRIES = 10
_LONGEST_LINE = 16 << 20


class Launch(NamedTuple):
    words: list[str]
    variables: dict[str, str] = {}
    #: The program's own files.
    readable: Sequence[Path] = ()


def _retries(provider: Provider) -> int:
    return _RETRIES if provider.retries is None else provider.retries


def _left_in(file: Path) -> bytes:
    """The agent could have put a link, a pipe or a huge file there."""
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                return opened.read(1 << 16)
    return b""


class Session:
    """One run of a plain command. It prints its answer, and may keep its usage in a file."""

    def __init__(self, home: Path) -> None:
        self.home, self.output = home, Recent()
        #: So far.
        self.usage: Usage = {"calls": 1}

    def follow(self, output: bytes) -> None:
        """Take in what is new on standard output, and in the home folder."""
        self.output.add(output)
        self.usage |= usage_from(json_object(_left_in(self.home / USAGE_FILE)))

    def answer(self, done: Finished) -> Any:
        """Its last words, or the error that says what should happen next."""
        text = self.output.text()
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
    """A program that prints its events as lines of JSON, and calls its model through a gateway."""

    program: ClassVar[str]
    package: ClassVar[str]
    #: Those whose API it speaks. The first is its maker, and names its usual variables.
    providers: ClassVar[Sequence[str]]
    api: ClassVar[Api]
    #: Whether it gives up at the first sign of an overload.
    gives_up_on_overloads: ClassVar[bool] = False
    #: All that is the same on every command line.
    options: ClassVar[Sequence[str]]

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._rest = b""

    @classmethod
    def installed(cls) -> Path:
        if not (found := shutil.which(cls.program)):
            raise StopError(f"{cls.program} is not on PATH; run: npm install -g {cls.package}")
        return Path(found).resolve()

    @classmethod
    def additions(cls, arguments: Sequence[str]) -> dict[str, Any]:
        """The keys of a request that these arguments ask for, and that the program leaves out."""
        return {}

    @classmethod
    @abstractmethod
    def launch(cls, model: str, gateway: Gateway, arguments: Sequence[str]) -> Launch: ...

    @abstractmethod
    def _read(self, event: dict[str, Any]) -> None: ...

    def follow(self, output: bytes) -> None:
        self.output.add(output)
        if output:
            *lines, self._rest = (self._rest[-_LONGEST_LINE:] + output).split(b"\n")
            for line in lines:
                self._read(json_object(line))

    def _unfinished(self, done: Finished) -> ValueError:
        if not self.output.text().strip():
            return StopError(f"{self.program} did not start ({done.exit_summary})")
        return ValueError(f"{self.program} stopped early with exit status {done.status}")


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

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._result: dict[str, Any] = {}

    @classmethod
    def launch(cls, model: str, gateway: Gateway, arguments: Sequence[str]) -> Launch:
        provider, program = gateway.route.provider, cls.installed()
        variables = {f"CLAUDE_CODE_{name}": "1" for name in cls._SWITCHES} | {
            "ANTHROPIC_BASE_URL": gateway.url,
            "ANTHROPIC_API_KEY": gateway.token,
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(provider.max_output_tokens),
            "CLAUDE_CODE_MAX_RETRIES": str(_retries(provider)),
            "API_TIMEOUT_MS": str(round(provider.timeout * 1000)),
        }
        words = [str(program), *cls.options, "--model", model, *arguments]
        return Launch(words, variables, [program])

    def _read(self, event: dict[str, Any]) -> None:
        # The first result answers the prompt. A later one could only be a remark.
        if event.get("type") == "result":
            self._result = self._result or event

    def answer(self, done: Finished) -> Any:
        match self._result:
            case {"is_error": False, "result": str(text)}:
                return text
            case {"terminal_reason": why} if why in self._LIMITS:
                raise NoAnswerError(f"the agent reached a limit of its own ({why})")
            case {"terminal_reason": "api_error", "result": str(text)}:
                raise failure(self._result.get("api_error_status"), {}, text)
        raise self._unfinished(done)


def _each(flag: str, *values: str) -> list[str]:
    return [word for value in values for word in (flag, value)]


class Codex(Preset):
    program, package, providers = "codex", "@openai/codex", ("openai", "openai-compatible")
    api, gives_up_on_overloads = RESPONSES, True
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

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self._end: dict[str, Any] = {}
        self._text = ""

    @classmethod
    def additions(cls, arguments: Sequence[str]) -> dict[str, Any]:
        """Codex sends the access program only to its built-in provider, which ours is not."""
        found = re.search(r"--cyber-access-program[ =](\w+)", " ".join(arguments))
        return {"access_programs": {"cyber": found[1]}} if found else {}

    @classmethod
    def launch(cls, model: str, gateway: Gateway, arguments: Sequence[str]) -> Launch:
        provider, program = gateway.route.provider, cls.installed()
        if program.suffix == ".js":  # npm's launcher, which would need node in the sandbox
            package = program.parents[1]
            folders = (package / "node_modules" / "@openai", package.parent)
            found = (each for f in folders for each in f.glob("codex*/vendor/*/bin/codex"))
            program = next(found, program).resolve()
        has_helpers = (program.parent.parent / "codex-package.json").is_file()
        server = {"name": "bench", "env_key": "BENCH_KEY"} | {
            "base_url": gateway.url,
            # The two kinds of retry would multiply.
            "request_max_retries": 0,
            "stream_max_retries": _retries(provider),
            "stream_idle_timeout_ms": round(provider.timeout * 1000),
        }
        told = _each(
            "-c", *(f"model_providers.bench.{k}={json.dumps(v)}" for k, v in server.items())
        )
        words = [str(program), *cls.options, *told, "--model", model, *arguments, "-"]
        readable = program.parents[1] if has_helpers else program
        return Launch(words, {"BENCH_KEY": gateway.token}, [readable])

    def _read(self, event: dict[str, Any]) -> None:
        match event:
            case {"item": {"type": "agent_message", "text": str(text)}}:
                self._text = text
            case {"item": {"type": "command_execution" | "file_change"}}:
                self._text = ""  # that was a remark along the way
            case {"type": "turn.completed" | "turn.failed"}:
                self._end = event

    def answer(self, done: Finished) -> Any:
        match self._end:
            case {"type": "turn.completed"}:
                return self._text
            case {"error": {"message": str(text)}} if self._LIMITS.search(text):
                raise NoAnswerError("the agent reached a limit of its own (its context or budget)")
            case {"error": {"message": str(text)}}:
                raise failure(None, {}, text)
        raise self._unfinished(done)


PRESETS: dict[str, type[Preset]] = {"claude-code": ClaudeCode, "codex": Codex}
