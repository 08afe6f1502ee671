"""From a reply that holds a diff to the files that it changes, and back.

git only ever works on copies of the files that the diff names, in a folder of their own.
"""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from sota_bench.replies.reasoning import strip_reasoning
from sota_bench.storage.git import GitError, git
from sota_bench.tasks.repair.trees import (
    LINK,
    Changes,
    Folder,
    Tree,
    difference,
    folders_of,
    leaves_tree,
    write,
)

MOST_CHARACTERS = 20_000_000
_START = re.compile(r"^(?:diff --git .*|--- .*\n\+\+\+ .*)$", re.MULTILINE)
_NAMES = re.compile(r'^--- "?([^\t\n]*).*\n\+\+\+ "?([^\t\n]*).*\n@@', re.MULTILINE)
_PREFIXED = re.compile(r'^(--- "?a|\+\+\+ "?b|diff --git "?[ab])/', re.MULTILINE)
_HUNK = re.compile(
    r"^@@(?: -(\d+)(?:,\d+)? \+(\d+))?.*\n((?:(?!--- .*\n\+\+\+ .*\n@@)[ +\\-].*\n|\n)*)",
    re.MULTILINE,
)
#: For a file with other line endings than the diff, and for hunks that end without context.
_LENIENT = ("--ignore-whitespace", "--unidiff-zero")


class NotAppliedError(ValueError):
    """The patch is at fault."""


def read_patch(path: Path) -> str:
    """Line endings, and bytes of files in other encodings, reach git as they are."""
    return path.read_bytes().decode("utf-8-sig", errors="surrogateescape")


def _recounted(hunk: re.Match[str]) -> str:
    """git's own --recount takes the next file's `---` line, or a blank one, for part of a hunk."""
    lines = hunk[3].rstrip("\n").split("\n")
    old, new = (sum(not line.startswith((other, "\\")) for line in lines) for other in "+-")
    return "\n".join([f"@@ -{hunk[1] or 1},{old} +{hunk[2] or 1},{new} @@", *lines, ""])


def _refuse_escapes(names: set[str], tree: Tree) -> None:
    for name in sorted(names):
        if leaves_tree(name):
            raise NotAppliedError(f"{name} is outside the tree, or in .git")
        if any(each in tree and tree[each].mode == LINK for each in (name, *folders_of(name))):
            raise NotAppliedError(f"{name} is a symbolic link, or lies behind one")


def _applied(patch: str, tree: Tree, options: tuple[str, ...]) -> Changes:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def git_apply(*more: str) -> bytes:
            arguments = ("apply", "--whitespace=nowarn", *options, *more)
            given = patch.encode(errors="surrogateescape")
            try:
                return git(folder, *arguments, stdin=given, isolated=True)
            except GitError as error:
                reason = " ".join(error.errors.replace("error: ", "").split())
                raise NotAppliedError(reason[-300:]) from None

        # Only the reversed listing has the old name of a renamed file.
        listed = git_apply("--numstat", "-z") + git_apply("--numstat", "-z", "--reverse")
        names = {os.fsdecode(entry.split(b"\t", 2)[2]) for entry in listed.split(b"\0")[:-1]}
        _refuse_escapes(names, tree)
        before = {name: tree[name] for name in names if name in tree}
        write(before, folder)
        git_apply()
        changes = difference(before, Folder(folder))
    folders = {folder for name in tree for folder in folders_of(name)}
    for name, file in changes.items():
        if file and file.mode == LINK:
            raise NotAppliedError(f"{name} would be a symbolic link")
        if name in folders or any(each in tree for each in folders_of(name)):
            raise NotAppliedError(f"{name} would put a file in a folder's place, or the reverse")
    return changes


def changes_of(text: str, tree: Tree) -> Changes:
    """What the diff in `text` makes of the tree. Blank text changes nothing."""
    if not (text := text.removeprefix("\ufeff")).strip():
        return {}
    if len(text) > MOST_CHARACTERS:
        raise NotAppliedError(f"the patch has more than {MOST_CHARACTERS:,} characters")
    if not (start := _START.search(text := strip_reasoning(text).answer)):
        raise NotAppliedError("found no unified diff; a patch file must hold one, as UTF-8")
    patch = text[start.start() :].removesuffix("\n") + "\n"
    if start[0].endswith("\r"):
        patch = patch.replace("\r\n", "\n")
    _refuse_escapes({name for pair in _NAMES.findall(patch) for name in pair} - {"/dev/null"}, {})
    # Recounted first: git silently drops the lines beyond a count that is too low.
    readings = dict.fromkeys([_HUNK.sub(_recounted, patch), patch])
    strips = ["-p1"] if _PREFIXED.search(patch) else ["-p0", "-p1"]
    failures = []
    for reading in readings:
        for options in [(strip, *lenient) for lenient in ((), _LENIENT) for strip in strips]:
            try:
                return _applied(reading, tree, options)
            except NotAppliedError as failure:
                failures.append(failure)
    raise failures[0]


def diff_of(changes: Changes, tree: Tree) -> str:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write({name: tree.get(name) for name in changes}, folder / "a")
        write(changes, folder / "b")
        options = ("--no-index", "--no-prefix", "--no-renames", "--binary")
        try:
            return git(folder, "diff", *options, "a", "b", isolated=True).decode()
        except GitError as error:
            if error.status != 1:  # which means that they differ
                raise
            return error.output.decode(errors="surrogateescape")
