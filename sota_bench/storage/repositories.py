"""Other people's source at a commit: from a clone that the user names, or fetched into a cache."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock
from platformdirs import user_cache_path

from sota_bench.core.digests import slug
from sota_bench.core.task import Context
from sota_bench.storage.files import ignore_in_git, json_text, write_atomically
from sota_bench.storage.git import HASH, FilesAt, git, git_as_user, has_commit, object_format
from sota_bench.storage.settings import Settings, read_json

_GITHUB = "https://github.com/"
_FULL_LENGTHS = (40, 64)
_UNLESS_STALLED = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")
_CLONES = Path(".sota_bench", "clones.json")


class UnavailableError(ValueError):
    """The source cannot be had on this machine now."""


class MissingCommitError(ValueError):
    """The user's clone lacks a commit."""


def repo_key(repo: str) -> str:
    return repo.casefold().removeprefix(_GITHUB).rstrip("/").removesuffix(".git")


def is_same_commit(one: str, other: str) -> bool:
    """Either hash may be abbreviated."""
    short, long = sorted((one.lower(), other.lower()), key=len)
    return bool(re.fullmatch(HASH, short)) and long.startswith(short)


def _address(repo: str) -> str:
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", repo):
        return _GITHUB + repo
    if re.match(r"(https|ssh|file)://|\w+@[\w.-]+:", repo):
        return repo
    raise UnavailableError(f"{repo!r} is no OWNER/NAME or git address; map it with --repo")


class _Remembered(Settings):
    format_version: Literal[1]
    clones: dict[str, str]


def _remembered(workspace: Path) -> dict[str, str]:
    return read_json(file, _Remembered).clones if (file := workspace / _CLONES).exists() else {}


def remember_clone(workspace: Path, repo: str, clone: Path) -> None:
    """Keep a clone's path for later commands in this workspace, where git ignores it."""
    clones = _remembered(workspace) | {repo_key(repo): str(clone.resolve())}
    ignore_in_git(workspace / _CLONES.parent)
    write_atomically(workspace / _CLONES, json_text({"format_version": 1, "clones": clones}))


@dataclass(frozen=True)
class Repositories:
    """`mapped` has the user's clones, which are only ever read, by OWNER/NAME or address."""

    mapped: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def from_flags(cls, flags: Iterable[str]) -> Self:
        mapped: dict[str, Path] = {}
        for flag in flags:
            repo, _, path = flag.partition("=")
            if not (repo and path):
                raise ValueError(f"write --repo as OWNER/NAME=PATH, not {flag!r}")
            clone = Path(path).expanduser().absolute()
            if cls(mapped).clone_of(repo) not in (None, clone):
                raise ValueError(f"--repo names two clones of {repo}; keep one")
            try:
                git(clone, "rev-parse", "--git-dir")
            except ValueError as error:
                raise ValueError(f"--repo {flag} names no git repository ({error})") from None
            mapped[repo] = clone
        return cls(mapped)

    @classmethod
    def of_workspace(cls, workspace: Path, given: Mapping[str, str]) -> Self:
        """The given clones, and those that the workspace remembers and that still exist."""
        root, named = workspace.absolute(), set(map(repo_key, given))
        kept = {k: v for k, v in _remembered(workspace).items() if (root / v).is_dir()}
        paths = {k: v for k, v in kept.items() if k not in named} | dict(given)
        return cls({repo: root / Path(path).expanduser() for repo, path in paths.items()})

    def at_hand(self, repo: str, commit: str) -> Path | None:
        """The user's clone or the cache, if it has the commit without a fetch."""
        cached = (cache_folder() / kind / slug(repo_key(repo)) for kind in ("histories", "commits"))
        folders = (each for each in (self.clone_of(repo), *cached) if each and each.is_dir())
        return next(
            (f for f in folders if re.fullmatch(HASH, commit) and has_commit(f, commit)), None
        )

    def clone_of(self, repo: str) -> Path | None:
        return {repo_key(name): path for name, path in self.mapped.items()}.get(repo_key(repo))

    def holding(self, repo: str, commit: str, *, history: bool = False) -> Path:
        """A repository that has the commit, and with `history` its ancestors."""
        if not commit:
            raise ValueError("a row has no source; give it its code, or its repo and commit_sha")
        if not re.fullmatch(HASH, commit):
            raise ValueError(f"{commit!r} of {repo} is not a commit's hash")
        if not (clone := self.clone_of(repo)):
            return _cached(repo, commit, history)
        if not has_commit(clone, commit):
            raise MissingCommitError(f"{clone} lacks the commit {commit} of {repo}; run git fetch")
        return clone

    def files(self, repo: str, commit: str) -> FilesAt:
        return FilesAt(self.holding(repo, commit), commit)


def files_at_hand(context: Context, repo: str, commit: str) -> FilesAt:
    """A commit's files, from a clone or the cache. Nothing is fetched."""
    clones = context.sources
    if not isinstance(clones, Repositories):
        clones = Repositories.of_workspace(context.workspace, {})
    if not (clone := clones.at_hand(repo, commit)):
        raise ValueError(f"the source of {repo} is not available")
    return FilesAt(clone, commit)


def cache_folder() -> Path:
    return Path(os.environ.get("SOTA_BENCH_CACHE") or user_cache_path("sota_bench")).absolute()


@contextmanager
def _locked_cache(kind: str, repo: str) -> Iterator[Path]:
    """A bare repository in the cache, made if need be."""
    folder = cache_folder() / kind / slug(repo_key(repo))
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "fetch.lock"):
        if not (folder / "objects").exists():  # which git makes last
            git(folder, "init", "--quiet", "--bare")
        yield folder


def _fetch(folder: Path, address: str, a_hash: str, refspec: str, *options: str) -> None:
    """`a_hash` is any full hash of that repository. An empty cache takes on its format."""
    used = git(folder, "rev-parse", "--show-object-format").decode().strip()
    if used != object_format(a_hash) and not git(folder, "for-each-ref", "--count=1"):
        git(folder, "config", "core.repositoryFormatVersion", "1")
        git(folder, "config", "extensions.objectFormat", object_format(a_hash))
    fetch = ("fetch", "--quiet", "--no-tags", *options)
    git_as_user(folder, *_UNLESS_STALLED, *fetch, "--", address, refspec)


def _commits_starting(folder: Path, start: str) -> list[str]:
    objects = git(folder, "rev-parse", f"--disambiguate={start}")
    listed = git(folder, "cat-file", "--batch-check", stdin=objects).decode()
    return re.findall(r"^(\w+) commit ", listed, re.MULTILINE)


def _full_hash(repo: str, address: str, start: str) -> str:
    """A server takes only full hashes, so a short one is looked up among all of its commits."""
    with _locked_cache("hashes", repo) as folder:
        if not _commits_starting(folder, start):
            refs = git_as_user(folder, *_UNLESS_STALLED, "ls-remote", "--", address)
            a_hash, without_files = refs.partition(b"\t")[0].decode(), "--filter=tree:0"
            _fetch(folder, address, a_hash, "+refs/*:refs/all/*", "--prune", without_files)
        found = _commits_starting(folder, start)
    if len(found) != 1:
        raise ValueError(f"{len(found) or 'no'} commits start with {start}; give the full hash")
    return found[0]


def _cached(repo: str, commit: str, history: bool) -> Path:
    address, kept = _address(repo), f"refs/kept/{commit}"
    with _locked_cache("histories" if history else "commits", repo) as folder:
        # The ref is written last, so a fetch that was cut short is made again.
        if not git(folder, "for-each-ref", kept):
            try:
                full = commit if len(commit) in _FULL_LENGTHS else _full_hash(repo, address, commit)
                _fetch(folder, address, full, f"{full}:{kept}", *["--depth=1"] * (not history))
            except ValueError as error:
                raise UnavailableError(
                    f"cannot fetch {repo} ({error}); name a clone with --repo {repo}=PATH"
                ) from None
    return folder
