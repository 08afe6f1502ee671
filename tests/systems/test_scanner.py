"""What a scanner is shown, and what it cannot touch."""

import json
import os
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from made import commit, row
from scanning import FLAWED, GREP, NOTHING, SAFE, history, printing, with_gaps

from sota_bench.core.task import Assignment
from sota_bench.formats.scanner_answers import answers_by_row, tree_target
from sota_bench.runs.errors import StopError
from sota_bench.storage.checkout import Checkout, version_of
from sota_bench.storage.git import FilesAt, git, has_commit
from sota_bench.storage.repositories import Repositories, UnavailableError
from sota_bench.systems.scanner import ScanError, Scanner
from sota_bench.systems.working_copy import working_copy
from sota_bench.targets import Target
from sota_bench.tasks.verdict.task import VerdictTask


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("SOTA_BENCH_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("app")), history(folder)


def on(clone, command, **options):
    return Scanner(command, repositories=Repositories({"Example/App": clone}), **options)


def at(sha, **others):
    return Target("t", {"repo": "example/app", "commit": sha, **others})


def committed(clone, sha):
    return version_of(FilesAt(clone, sha))


def contents(folder):
    def one(path):
        return str(path.readlink()) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {str(p.relative_to(folder)): (p.lstat().st_mode, one(p)) for p in folder.rglob("*")}


@pytest.mark.parametrize(
    "meddling",
    [
        "true",
        "echo x > README; mkdir -p app/cache/deep empty .git; touch app/cache/deep/x",
        "cp -p README ../r; echo 'An APP.' > README; touch -r ../r README",
        "chmod +x README; mv app/db.py x; mv app/new.py app/db.py; mv x app/new.py",
        "rm README; mkdir README; rm -r app; echo x > app",
        "mv app OUTSIDE/app; ln -s OUTSIDE/app app",
        "mkdir -p a/b; chmod 0 a/b a app .",
        "cd ..; mv tree OUTSIDE/app; ln -s OUTSIDE/app tree",
        'rm -r "$PWD"',
    ],
)
def test_nothing_that_a_scanner_does_reaches_the_next_scan(app, tmp_path, scratch, meddling):
    (clone, commits), used, new = app, Checkout(), Checkout()
    (outside := tmp_path / "outside").mkdir()
    first = used.show(committed(clone, commits["head"]))
    assert os.system(f"cd {first} && {{ {meddling.replace('OUTSIDE', str(outside))}; }}") == 0
    before = contents(outside)
    second, clean = (tree.show(committed(clone, commits["fix"])) for tree in (used, new))
    assert contents(second.parent) == contents(clean.parent)
    assert (second / "app/new.py").read_text() == SAFE
    assert (first.parent.exists(), contents(outside)) == (False, before)
    used.remove(), new.remove()
    assert not list(scratch.iterdir())


def test_unchanged_files_are_kept_and_their_times_do_not_point_at_the_fix(app):
    (clone, commits), tree = app, Checkout()
    with (tree.show(committed(clone, commits["head"])) / "README").open() as kept:
        root = tree.show(committed(clone, commits["fix"]))
        assert os.fstat(kept.fileno()).st_ino == (root / "README").stat().st_ino
    assert len({path.stat().st_mtime_ns for path in root.rglob("*")}) == 1
    tree.remove()


@pytest.mark.parametrize("name", ["../a.py", "/a.py", ".git/config", "a/../../b.py"])
def test_a_path_out_of_the_tree_is_refused(name, scratch):
    with pytest.raises(ValueError, match="leads out of its tree"):
        Scanner(NOTHING)(Target("t", {"files": {name: ""}}))
    assert not list(scratch.iterdir())


def test_a_folder_may_become_a_file_and_back():
    tree = Checkout()
    for files in ({"a/b": "1"}, {"a": "2"}, {"a/b/c": "3"}):
        root = tree.show(version_of(files))
        found = {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}
        assert found == files
    tree.remove()


@pytest.mark.parametrize("baseline", [None, "true"])
@pytest.mark.parametrize("kind", ["dirty", "--bare", "--depth=1"])
def test_files_are_as_committed_and_the_clone_is_untouched(tmp_path, monkeypatch, kind, baseline):
    clone, ran = tmp_path / "clone", tmp_path / "ran"
    commit(clone, {"run.sh": "$Id$\n", "naïve name.py": "a\n"})
    (clone / "run.sh").chmod(0o755)
    (clone / "link").symlink_to("run.sh")
    sha = commit(clone, {".gitattributes": "* export-ignore filter=x ident text eol=crlf\n"})
    if kind == "dirty":
        (clone / "run.sh").write_text("unsaved")
    else:
        git(tmp_path, "clone", "-q", kind, clone.as_uri(), "copy")
        clone = tmp_path / "copy"
    (hook := tmp_path / "post-checkout").write_text(f"#!/bin/sh\ntouch {ran}\n")
    hook.chmod(0o755)
    (config := tmp_path / "config").write_text(
        f'[core]\nhooksPath = {tmp_path}\nautocrlf = true\n[filter "x"]\nsmudge = {hook}\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    before = contents(clone)
    on(clone, f"cp -a . {tmp_path}/seen; {NOTHING}", baseline_command=baseline)(at(sha))
    seen = tmp_path / "seen"
    assert (seen / "run.sh").read_bytes() + (seen / "naïve name.py").read_bytes() == b"$Id$\na\n"
    assert os.access(seen / "run.sh", os.X_OK) and (seen / "link").is_symlink()
    assert (seen / ".git").exists() == bool(baseline)
    assert contents(clone) == before and not ran.exists()


def test_a_diff_aware_scanner_gets_the_past_and_its_own_files_only(app, tmp_path):
    (clone, commits), seen = app, tmp_path / "seen"
    index = 'test ! -e index && echo "$BENCHMARK_PHASE $(git rev-parse HEAD)" > index'
    command = f"rm -rf {seen}; cp -a . {seen}; env > {seen}/env; {NOTHING}"
    with on(clone, command, baseline_command=index).calls(1, None) as calls:
        for side in ("fix", "head"):
            calls.ask(at(commits[side], baseline=commits["baseline"]))
    assert (seen / "index").read_text() == f"baseline {commits['baseline']}\n"
    assert (seen / "app/db.py").read_text() == FLAWED
    assert has_commit(seen, commits["baseline"]) and not has_commit(seen, commits["fix"])
    assert git(seen, "fsck", "--unreachable", "--no-reflogs") == b""
    assert not any(bytes(clone) in data for _, data in contents(seen).values() if data)
    assert f"BENCHMARK_BASELINE_COMMIT={commits['baseline']}" in (seen / "env").read_text()


def test_a_baseline_from_the_future_is_an_error(app):
    clone, commits = app
    with pytest.raises(ValueError, match="not in the scanned commit's history"):
        on(clone, NOTHING, baseline_command="true")(at(commits["head"], baseline=commits["fix"]))


def test_git_finds_no_repository_around_the_tree(app, tmp_path, monkeypatch):
    clone, commits = app
    git(tmp_path, "init", "--quiet")
    monkeypatch.setenv("GIT_DIR", str(clone / ".git"))
    answer = on(clone, f"{NOTHING}; git rev-parse --git-dir >&2")(at(commits["head"]))
    assert answer["exit_code"] == 128


def test_threads_and_pickled_copies_agree_and_leave_nothing(app, scratch):
    (clone, commits), sides = app, ["head", "fix", "baseline"] * 3
    with (scanner := on(clone, GREP)).calls(3, None) as calls, ThreadPoolExecutor(3) as pool:
        for ask in (calls.ask, pickle.loads(pickle.dumps(scanner))):
            answers = pool.map(ask, [at(commits[side]) for side in sides])
            assert [len(each["findings"]) for each in answers] == [2, 0, 0] * 3
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("command", "error", "message"),
    [
        ("no-such-scanner .", StopError, "cannot be started"),
        ("echo '[1]'", ScanError, "exit status 0; .* is no JSON object"),
        (r"printf 'broke \377' >&2; exit 3", ScanError, "exit status 3: broke"),
    ],
)
def test_a_failure_is_not_a_miss(command, error, message):
    with pytest.raises(error, match=message):
        Scanner(command)(Target("t", {"files": {"a.py": ""}}))


def test_a_time_out_kills_the_children_whatever_was_printed(tmp_path):
    scanner = Scanner(f"{NOTHING}; sleep 60 & echo $! > {tmp_path}/pid; wait", timeout=0.4)
    with pytest.raises(ScanError, match="timed out"):
        scanner(Target("t", {"files": {"a.py": ""}}))
    try:
        assert psutil.Process(int(Path("pid").read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return


def test_paths_of_a_container_are_placed_by_their_longest_ending():
    written = ["/mounted/src/a.py", "/mounted/vendor/x/src/a.py", "/mounted/b.py", "x/src/a.py"]
    scanner = Scanner(printing(*({"path": each} for each in written)))
    answer = scanner(Target("t", {"files": {"src/a.py": "", "vendor/x/src/a.py": ""}}))
    paths = [each["path"] for each in answer["findings"]]
    assert paths == ["src/a.py", "vendor/x/src/a.py", *written[2:]]


def test_submodules_and_lfs_pointers_are_told_for_scanners_and_agents(tmp_path):
    sha = with_gaps(clone := tmp_path / "clone")
    answer = on(clone, NOTHING)(at(sha))
    assert answer["remarks"] == {"submodules": 1, "lfs": 1}
    with pytest.warns(UserWarning) as said:
        answers_by_row([([], answer)], VerdictTask(), {}, "mine")
        with working_copy(Assignment("", FilesAt(clone, sha))):
            pass
    starts = ["Submodules: 1, such as 'lib'", "Git LFS pointers: 1, such as 'big.py'"]
    assert [str(each.message).split(": ", 1)[1].split(". ")[0] for each in said] == starts * 2


USAGE = {"calls": 2, "input_tokens": 100, "cost": 0.5, "model": "m"}
HALF = {
    "results": [],
    "properties": {"usage": USAGE | {"calls": 1, "input_tokens": 50, "cost": 0.25}},
}


@pytest.mark.parametrize(
    ("document", "key"),
    [
        ({"findings": [], "usage": USAGE}, "findings"),
        ({"results": [], "errors": [], "usage": USAGE}, "findings"),
        ({"version": "2.1.0", "runs": [HALF, HALF]}, "findings"),
        ({"version": "2.1.0", "runs": [], "properties": {"usage": USAGE}}, "findings"),
        ({"findings": [], "error": "broke", "usage": USAGE}, "error"),
    ],
)
def test_a_scanners_usage_is_passed_on_even_when_it_fails(document, key):
    answer = Scanner(f"echo '{json.dumps(document)}'")(Target("t", {"files": {"a.py": ""}}))
    assert answer["usage"] == USAGE and key in answer


def test_a_target_depends_on_the_tree_alone():
    one, other = row("a", commit_sha="a" * 40), row("b", "secure", commit_sha="a" * 40, line=9)
    assert tree_target(one) == tree_target(other) != tree_target(row("a", commit_sha="b" * 40))
    assert tree_target(row("a", source={"a.py": "x"})).input == {"files": {"a.py": "x"}}
    with pytest.raises(ValueError, match="a has no source or commit"):
        tree_target(row("a"))


def test_source_is_fetched_once_and_without_the_future(tmp_path):
    commits, address = history(tmp_path / "origin"), (tmp_path / "origin").as_uri()
    alone = Repositories().holding(address, commits["head"])
    whole = Repositories().holding(address, commits["head"], history=True)
    assert [has_commit(alone, each) for each in commits.values()] == [False, True, False]
    assert [has_commit(whole, each) for each in commits.values()] == [True, True, False]
    (tmp_path / "origin").rename(tmp_path / "gone")
    files = FilesAt(Repositories().holding(address, commits["head"]), commits["head"])
    assert (sorted(files), files["app/db.py"]) == (["README", "app/db.py", "app/new.py"], FLAWED)
    assert [place[:2] for place in files.lines_with("select")] == [
        ("app/db.py", 2),
        ("app/new.py", 2),
    ]
    with pytest.raises(UnavailableError, match="name a clone with --repo"):
        Repositories().holding(address, commits["fix"])


def test_a_partial_clone_is_not_filled_in(tmp_path):
    commits = history(origin := tmp_path / "origin")
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--bare", "--filter=blob:none", origin.as_uri(), "partial")
    before = contents(tmp_path / "partial")
    with pytest.raises(ValueError, match=r"full clone"):
        on(tmp_path / "partial", NOTHING)(at(commits["head"]))
    assert contents(tmp_path / "partial") == before


def test_bad_repositories_and_commits_are_refused(app, tmp_path):
    git(tmp_path, "init", "--quiet", "other")
    for flags, message in (
        (["a/b"], "OWNER/NAME=PATH"),
        (["a/b=nowhere"], "names no git repository"),
        ([f"a/b={app[0]}", "A/B=other"], "two clones"),
    ):
        with pytest.raises(ValueError, match=message):
            Repositories.from_flags(flags)
    with pytest.raises(ValueError, match="not a commit's hash"):
        Repositories().holding("a/b", "--all")
    with pytest.raises(UnavailableError, match="no OWNER/NAME"):
        Repositories().holding("--option", "a" * 40)
    assert Repositories({"a/b": app[0]}).clone_of("https://github.com/A/B.git") == app[0]
