"""A clone's commits: their messages, when each reached the main line, and which were reverted."""

import datetime
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sota_bench.storage.diffs import Change, changes
from sota_bench.storage.git import HASH, GitError, git

#: It starts the subject, or in the merge of a pull request the title under it.
_REVERT = re.compile(r"(Merge .*\n\s*)?(\w+(\(.*\))?: )?(revert|reapply)\b", re.IGNORECASE)
_REVERTED = re.compile(rf"^This reverts commit ({HASH})\b", re.MULTILINE)
#: GitHub's squashed revert may name nothing but the subject, which ends in a unique number.
_REVERTED_SUBJECT = re.compile(r'Revert "(.*\(#\d+\))"')


class Commit(NamedTuple):
    sha: str
    parents: list[str]
    date: str
    message: str

    @property
    def day(self) -> datetime.date:
        return datetime.date.fromisoformat(self.date)

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0].strip()


class History:
    """Every commit of a clone, newest first. The main line is a branch's first parents."""

    def __init__(self, clone: Path, branch: str = "HEAD") -> None:
        self.clone = clone
        form = ("--encoding=UTF-8", "--format=%P%n%cs%n%B%x00")
        try:
            listed = git(clone, "rev-list", "--topo-order", *form, "--all", "--")
        except GitError as error:
            raise ValueError(f"{clone} is no git repository ({error})") from None
        self.commits: dict[str, Commit] = {}
        for record in listed.decode(errors="replace").split("\0\n")[:-1]:
            header, parents, date, message = record.split("\n", 3)
            self.commits[header[7:]] = Commit(header[7:], parents.split(), date, message)
        if not (tip := self.resolve([branch]).get(branch)):
            raise ValueError(f"{clone} has no commit on {branch!r:.80}")
        #: Oldest first. A position is an index of this list.
        self.main = [tip]
        while parents_of_last := self.commits[self.main[-1]].parents:
            self.main.append(parents_of_last[0])
        self.main.reverse()
        #: For each commit that the branch has, the position that brought it in.
        self.landed: dict[str, int] = {}
        for position, sha in enumerate(self.main):
            self.landed |= dict.fromkeys(self.ancestors(sha, self.landed), position)
        #: For each commit, the last position among its ancestors.
        self.base = {sha: position for position, sha in enumerate(self.main)}
        for each in reversed(self.commits.values()):
            self.base.setdefault(each.sha, max(map(self.base.__getitem__, each.parents), default=0))

    def ancestors(self, sha: str, known: Container[str] = ()) -> set[str]:
        """With the commit itself, and without the `known` ones."""
        found, waiting = set[str](), [sha]
        while waiting:
            if (each := waiting.pop()) not in found and each not in known:
                found.add(each)
                waiting += self.commits[each].parents
        return found

    def _brought(self, sha: str) -> set[str]:
        """The commit, and if it is a merge, the commits that it brought in."""
        parents = self.commits[sha].parents
        return self.ancestors(sha, self.ancestors(parents[0])) if parents[1:] else {sha}

    @cached_property
    def reverts(self) -> dict[str, list[str]]:
        """Each commit that reverts others, newest first, with those of them that it names."""
        reverts = [each for each in self.commits.values() if _REVERT.match(each.message)]
        known = self.resolve(name for each in reverts for name in _REVERTED.findall(each.message))
        by_subject = {self.commits[sha].subject: sha for sha in self.main} if reverts else {}
        found = {}
        for each in reverts:
            named = [known.get(name) for name in _REVERTED.findall(each.message)]
            named += map(by_subject.get, _REVERTED_SUBJECT.findall(each.subject))
            if named or 'Revert "' in each.message:
                found[each.sha] = list(filter(None, named))
        return found

    @cached_property
    def reverted(self) -> set[str]:
        """The commits that the branch took back for good.

        Reverting a merge reverts all that it brought, and the other way round.
        """
        undone = set[str]()
        for sha, named in self.reverts.items():
            if sha in self.landed and sha not in undone:
                undone.update(*map(self._brought, named))
        merges = {self.landed[sha] for sha in undone & self.landed.keys()}
        for sha, position in self.landed.items():
            if sha not in undone and len(self.commits[sha].parents) == 1:
                merges.discard(position)
        return undone | {self.main[position] for position in merges}

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """The full hash of each hash, tag or branch that names a commit of this history."""
        asked = [name for name in set(names) if name.isprintable()]
        lines = "".join(f"{name}^{{commit}}\n" for name in asked).encode()
        said = git(self.clone, "cat-file", "--batch-check=%(objectname)", stdin=lines).decode()
        pairs = zip(asked, said.splitlines(), strict=True)
        return {name: sha for name, sha in pairs if sha in self.commits}

    def with_parents(self, commits: Iterable[str]) -> list[tuple[str, str]]:
        """Each commit after its first parent. One that has no parent is left out."""
        return [(parent, sha) for sha in commits for parent in self.commits[sha].parents[:1]]

    def changes(
        self, commits: Iterable[str], like: Iterable[str], *options: str
    ) -> dict[str, list[Change]]:
        """By commit, the regular files that it changes."""
        found = changes(self.clone, self.with_parents(commits), like, *options)
        return {sha: [each for each in some if each.is_file] for sha, some in found.items()}

    def first_with(self, line: str, path: str, branch_commit: str) -> int | None:
        """The first position since `branch_commit` branched off that adds a line for good."""
        later = f"{self.main[self.base[branch_commit]]}..{self.main[-1]}"
        search = ("--first-parent", "--format=%H", "-s", "--no-textconv")
        found = git(self.clone, "log", *search, f"-S{line}", later, "--", f":(top,literal){path}")
        lasting = set(found.decode().split()) - self.reverted - self.reverts.keys()
        return min((self.landed[sha] for sha in lasting), default=None)


class Renames:
    """The names that files `like` these had along the main line, from one position on."""

    def __init__(self, history: History, start: int, like: Iterable[str]) -> None:
        self.history, self.like = history, set(like)
        changed = history.changes(history.main[start + 1 :], self.like, "--diff-filter=ADR")
        self._forward: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._back: dict[str, list[tuple[int, str]]] = defaultdict(list)
        #: By path, the positions that add or remove it, and whether it was there before.
        self._events: dict[str, list[tuple[int, bool]]] = defaultdict(list)
        for sha, some in changed.items():
            position = history.landed[sha]
            for each in some:
                if each.status == "R":
                    self._forward[each.old_path].append((position, each.new_path))
                    self._back[each.new_path].append((-position, each.old_path))
                    self._events[each.new_path].append((position, False))
                self._events[each.old_path].append((position, each.status != "A"))

    def may_exist(self, path: str, position: int) -> bool:
        """False if the file is yet to be added at that position."""
        later = [each for each in self._events.get(path, ()) if each[0] > position]
        return not later or min(later)[1]

    def follow(self, path: str, start: int, end: int) -> str:
        """What the file with this path at one position is called at another."""
        steps = self._forward
        if end < start:
            steps, start, end = self._back, -start - 1, -end - 1
        while ahead := [step for step in steps.get(path, ()) if start < step[0] <= end]:
            start, path = min(ahead)
        return path
