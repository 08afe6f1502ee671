"""The folder in which an agent works: one version of the source, with no history."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sota_bench.core.task import Assignment
from sota_bench.formats.scanner_output import warn_of_remarks
from sota_bench.storage.checkout import Checkout, version_of
from sota_bench.storage.git import git

#: For one target, unless the system has a `timeout`.
AGENT_SECONDS = 3600
#: Linux starts no program with a variable of 128 KiB.
_LONGEST_VARIABLE = 130_000
_AUTHOR = ("-c", "user.name=project", "-c", "user.email=project@example.invalid")
_AGENT_FILES = (
    r"(agents?|claude|codex|gemini|qwen|crush|warp)(\.local|\.override)?\.md",
    r"\.(agents?|claude|codex|gemini|qwen|opencode|cursor|windsurf|roo|kiro|kilocode|junie|trae)",
    r"\.(amazonq|augment|continue|goose|openhands|claude-plugin|codex-plugin)",
    r"\.(cursor|windsurf|cline|roo|gemini|augment)(rules|ignore|modes)",
    r"\.(mcp\.json|claude\.json|rules|goosehints|augment-guidelines|aider[\w.]*)",
    r"\.?(opencode|crush)\.jsonc?",
    r"\.github/(copilot-instructions\.md|instructions|prompts|chatmodes|agents|skills)",
    r"\.vscode/mcp\.json",
)
_FOR_AGENTS = re.compile(rf"(?:^|/)(?:{'|'.join(_AGENT_FILES)})(?:/|$)", re.IGNORECASE)


def is_for_agents(path: str) -> bool:
    """Whether it instructs or configures agents, or lies in a folder that does."""
    return bool(_FOR_AGENTS.search(path))


def prompt_variable(prompt: str, folder: Path, seen_as: Path) -> dict[str, str]:
    """The prompt for a command's environment. One that does not fit goes to a file in `folder`."""
    if len(encoded := prompt.encode()) > _LONGEST_VARIABLE or "\0" in prompt:
        (folder / "task.txt").write_bytes(encoded)
        prompt = f"Your task is in the file {seen_as / 'task.txt'}. Read all of it, and do it."
        warnings.warn(
            "a prompt does not fit into SOTA_BENCH_PROMPT, which names a file that holds it "
            "instead. Standard input has the whole prompt",
            stacklevel=2,
        )
    return {"SOTA_BENCH_PROMPT": prompt}


@contextmanager
def working_copy(
    given: Assignment, withhold: Callable[[str], bool] = lambda _: False
) -> Iterator[Path]:
    version = version_of(given.files)
    kept = {path: each for path, each in version.entries.items() if not withhold(os.fsdecode(path))}
    for kind, paths in version.gaps.items():
        warn_of_remarks({kind: len(paths)}, {kind: paths[0]}, "an agent's folder")
    with Checkout() as checkout:
        root = checkout.show(version._replace(entries=kept))
        if given.tracked:
            git(root, "init", "--quiet", "--template=")
            git(root, "add", "--all", "--force")
            git(root, *_AUTHOR, "commit", "-qm", "The project", "--no-gpg-sign", "--no-verify")
        yield root
