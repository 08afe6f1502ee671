"""What git gives us does not depend on how the user has set it up."""

import os
import pickle
import shutil
from pathlib import Path

import pytest
from made import commit, handlers

from sota_bench.storage.commits import History
from sota_bench.storage.diffs import changes, hunks, hunks_between
from sota_bench.storage.git import FilesAt, GitError, git, has_commit
from sota_bench.storage.history import check_out, copy_history
from sota_bench.storage.packs import LazyPack, unpacked
from sota_bench.storage.repositories import Repositories, UnavailableError

SETTINGS = """
[safe]
bareRepository = explicit
[color]
ui = always
grep = always
diff = always
[core]
hooksPath = {folder}/hooks
attributesFile = {folder}/attributes
bigFileThreshold = 1
abbrev = 20
autocrlf = true
[diff]
renameLimit = 1
orderFile = {folder}/missing
interHunkContext = 50
suppressBlankEmpty = true
external = false
[grep]
column = true
[log]
follow = true
[i18n]
logOutputEncoding = UTF-16
[protocol]
version = 0
"""
VARIABLES = {
    "GIT_DIFF_OPTS": "--unified=9",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_DEFAULT_HASH": "sha256",
    "GIT_NAMESPACE": "other",
    "GIT_CONFIG_PARAMETERS": "'color.grep=always'",
}


@pytest.fixture
def origin(tmp_path):
    names = ("order", "cart", "bill", "note")
    first = commit(folder := tmp_path / "origin", {"app.py": handlers(*names) + "\n"})
    second = commit(folder, {"app.py": handlers(*names, fixed=("order", "note")) + "\n"})
    commit(folder, {"README": "Later.\n"})
    return folder, first, second


def configure(monkeypatch, text):
    Path("gitconfig").write_text(text)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(Path("gitconfig").absolute()))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def everything_read(clone, first, second, scratch):
    history, [change] = History(clone), changes(clone, [(first, second)], ())[second]
    scratch.mkdir()
    copy_history(clone, second, scratch)
    check_out(scratch, second)
    fetched = Repositories().files(clone.as_uri(), second)
    source = fetched["app.py"]
    shutil.rmtree(fetched.folder)
    return (
        hunks(clone, [(first, second)], ["app.py"]),
        history.first_with("require_owner", "app.py", first),
        hunks_between(clone, change),
        list(FilesAt(clone, second).lines_with("REQUIRE_owner")),
        git(clone, "diff-tree", "-p", "-U5", first, second),
        (scratch / "app.py").read_bytes(),
        source,
    )


@pytest.mark.parametrize("where", ["user", "clone", "variables"])
def test_settings_change_no_result_and_run_no_hook(origin, tmp_path, monkeypatch, where):
    expected = everything_read(*origin, tmp_path / "before")
    assert all(expected)
    for hook in ("reference-transaction", "post-checkout"):
        program(tmp_path / "hooks" / hook, f"touch {tmp_path}/ran")
    Path("attributes").write_text("*.py -diff\n")
    settings = SETTINGS.format(folder=tmp_path)
    if where == "user":
        configure(monkeypatch, settings)
    elif where == "clone":
        with open(origin[0] / ".git/config", "a") as file:
            file.write(settings)
    else:
        for name, value in VARIABLES.items():
            monkeypatch.setenv(name, value)
    assert everything_read(*origin, tmp_path / "after") == expected
    assert not Path("ran").exists()


def test_a_fetch_follows_the_users_rewrites_and_way_to_log_in(origin, tmp_path, monkeypatch):
    program(ssh := tmp_path / "ssh", 'for last; do :; done; exec sh -c "$last"')
    configure(monkeypatch, f'[url "me@localhost:{tmp_path}/"]\ninsteadOf = file:///moved/\n')
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "ssh")
    assert "app.py" in Repositories().files("file:///moved/origin", origin[1][:9])


def test_someone_elses_clone_is_read_only_if_the_user_trusts_it(origin, tmp_path, monkeypatch):
    clone, first, _ = origin
    as_a_stranger = f'GIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec {shutil.which("git")} "$@"'
    program(tmp_path / "bin/git", as_a_stranger)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    configure(monkeypatch, "")
    with pytest.raises(GitError, match=r"safe\.directory"):
        has_commit(clone, first)
    (copy := tmp_path / "copy").mkdir()
    configure(monkeypatch, f"[safe]\ndirectory = {clone}\ndirectory = {copy}\n")
    copy_history(clone, first, copy)
    assert has_commit(clone, first) and has_commit(copy, first)


@pytest.mark.parametrize(
    "hashes, length, can_filter",
    [("sha1", 7, "false"), ("sha256", 7, "true"), ("sha256", None, "true")],
)
def test_a_commit_is_fetched_by_any_hash(tmp_path, hashes, length, can_filter):
    git(tmp_path, "init", "--quiet", f"--object-format={hashes}", "origin")
    git(origin := tmp_path / "origin", "config", "uploadpack.allowFilter", can_filter)
    old, later = commit(origin, {"a": "old"})[:length], commit(origin, {"a": "later"})
    clones, address = Repositories(), origin.as_uri()
    for wrong in ("0" * 64, "0" * 40, "0" * 7):  # a typing mistake must not spoil the cache
        with pytest.raises(UnavailableError, match="name a clone"):
            clones.holding(address, wrong)
    assert clones.files(address, old)["a"] == "old"
    assert not has_commit(clones.holding(address, old, history=True), later)
    assert clones.files(address, commit(origin, {"a": "new"})[:length])["a"] == "new"
    with unpacked(pickle.loads(pickle.dumps(LazyPack(origin, old, False)))) as shipped:
        assert FilesAt(shipped, old)["a"] == "old"
    shutil.rmtree(origin)
    assert clones.at_hand(address, old) and clones.files(address, old)["a"] == "old"
