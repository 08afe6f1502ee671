"""What a reviewer reads of a row: its code and its fix. Nothing is fetched for it."""

from collections.abc import Mapping, Sequence

from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.review.locations import check_places, fixed_places
from sota_bench.source.files import is_test_or_doc
from sota_bench.source.places import parse_place, places_of
from sota_bench.storage.git import FilesAt, GitError, git, has_commit
from sota_bench.storage.repositories import Repositories

_MOST_FILES, _MOST_LINES = 200, 3000


def carried(row: BenchEntry) -> Mapping[str, str]:
    """The row's source, or else a column `code` that systems are not shown."""
    code = (row.extra or {}).get("code")
    return row.source or ({row.file or "snippet": code} if code and isinstance(code, str) else {})


def content_of(row: BenchEntry) -> str:
    """The digest of what a decision is about."""
    place = [row.repo, row.commit_sha, row.file, row.line, row.end_line, row.places]
    return digest([*place, carried(row)])[:16]


class Code:
    """Finds a row's code in the row itself, the user's clone or the cache."""

    def __init__(self, clones: Repositories) -> None:
        self.clones = clones
        self._trees: dict[tuple[str, str], Mapping[str, str]] = {}

    def files(self, row: BenchEntry) -> Mapping[str, str]:
        """The row's files by path. There are none if no clone has its commit."""
        if carried(row) or not row.commit_sha:
            return carried(row)
        if (key := (row.repo, row.commit_sha)) not in self._trees:
            folder = self.clones.at_hand(*key)
            self._trees[key] = FilesAt(folder, row.commit_sha) if folder else {}
        return self._trees[key]

    def excerpts(self, row: BenchEntry) -> str:
        """The lines of each location, under its name."""
        files = self.files(row)
        return "\n\n".join(
            "\n".join([f"# {each}", *files[each.path].split("\n")[each.first - 1 : each.last]])
            for each in places_of(row)
            if each.path in files
        )

    def checked_places(self, row: BenchEntry, texts: Sequence[str]) -> dict[str, list[str]]:
        """A decision's `places`, and its `fixed_places` if a clone has both commits."""
        if not (places := list(dict.fromkeys(map(parse_place, texts)))):
            raise ValueError("a flaw needs at least one location")
        if files := self.files(row):
            check_places((each for each in places if each not in places_of(row)), files)
        parts = {"places": list(map(str, places))}
        clone = self.clones.at_hand(row.repo, row.fixed_commit) if row.fixed_commit else None
        if clone and has_commit(clone, row.commit_sha):
            parts["fixed_places"] = fixed_places(row, places, clone)
        return parts

    def _patch(self, row: BenchEntry, commit: str) -> str:
        folder = self.clones.at_hand(row.repo, commit)
        if not folder:
            return f"No clone has {commit}. Name a full clone with --repo {row.repo}=PATH.\n"
        form = ("--max-count=1", "--encoding=UTF-8", "--format=%cs%n%n%w(62,4,4)%B")
        diff = ("diff-tree", "-r", "--no-renames", f"{commit}^", commit)
        try:
            changed = git(folder, *diff, "--name-only", "-z").decode(errors="replace").split("\0")
            own = {each.path for each in places_of(row)}
            others = [path for path in changed[:-1] if not (path in own or is_test_or_doc(path))]
            # The flaw's own files come first.
            parts = ([f":(top,literal){p}" for p in paths] for paths in (own, others[:_MOST_FILES]))
            patches = [git(folder, *diff, "-p", "-U5", "--", *paths) for paths in parts if paths]
            message = git(folder, "rev-list", *form, commit)
            return b"".join([message, *patches]).decode(errors="replace")
        except GitError as error:
            return f"{commit} cannot be shown ({error}). Use a full clone.\n"

    def fix(self, row: BenchEntry) -> str:
        """The message and the diff of each of its fix commits, without tests and docs."""
        lines = "\n".join(self._patch(row, each) for each in row.fix_commits or ()).split("\n")
        cut = [f"... {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
        return "\n".join([*lines[:_MOST_LINES], *cut])
