"""What evaluating a patch costs beyond its tests, what a second job gains, and a first release.

Run: python benchmarks/repair.py [apps]

Makes a project of 300 modules, and installs pytest for it. Exits 1 if the overhead is over 0.5 s,
or two jobs are under 1.6 times as fast as one. The two sides of each ratio are timed in turns.

With `apps`, grades a patch for each case of one app of authz_v1 in a new workspace, and then the
ceiling and the floor, from their records and without. Exits 1 if they add over 50% with records.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sota_bench.storage.git import git
from sota_bench.tasks import repair
from sota_bench.tasks.repair.bounds import bounds_of, grade_bounds
from sota_bench.tasks.repair.case import Patch
from sota_bench.tasks.repair.evaluation import evaluate

MODULES, CASES, TURNS = 300, 8, 5
CODE = "def allowed(name):\n    return {}\n"
TEST = "from app import allowed\n\n\ndef test_{}():\n    assert {}\n"


def commit(folder: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-qm", "a")
    return git(folder, "rev-parse", "HEAD").decode().strip()


def prepare(folder: Path) -> None:
    files = {f"app/part{n}.py": f"VALUE = {n}\n" * 200 for n in range(MODULES)}
    files["app/__init__.py"] = CODE.format("True")
    # Otherwise the newest Python would be chosen, which may have to be downloaded.
    version = f"3.{sys.version_info.minor}"
    files["setup.cfg"] = f"[options]\npython_requires = =={version}.*\n"
    files["tests/test_use.py"] = TEST.format("use", "allowed('a')")
    commit(origin := folder / "origin", files)
    attack = TEST.format("attack", "not allowed('..')")
    fix = commit(
        origin, {"app/__init__.py": CODE.format("name != '..'"), "tests/test_attack.py": attack}
    )
    rows = (f"case-{n},{origin.as_uri()},{fix}\n" for n in range(CASES))
    (folder / "cases.csv").write_text("".join(["vuln_id,repo_url,fix_commit\n", *rows]))
    for step in (partial(repair.prepare, folder / "cases.csv"), partial(repair.check, jobs=2)):
        if any((failures := step()).values()):
            sys.exit(str(failures))


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def directly(python: Path) -> None:
    for tests in ("tests/test_use.py", "tests/test_attack.py"):
        command = [python, "-m", "pytest", "-q", tests]
        subprocess.run(command, cwd="workspaces/case-0/fixed", check=True, capture_output=True)


def main(folder: Path) -> int:
    os.environ["SOTA_BENCH_CACHE"] = str(folder / "cache")
    os.chdir(folder)
    prepare(folder)
    cases, [python] = repair.load_cases(), folder.glob("cache/environments/*/venv/bin/python")
    patches = {case.id: Patch(case, case.true_fix()) for case in cases}

    def graded(count: int, jobs: int) -> None:
        chosen = dict(list(patches.items())[:count])
        found = evaluate(chosen, Path(f"{time.time_ns()}.jsonl"), jobs=jobs)
        if {each.outcome for each in found.values()} != {"fixed"}:
            sys.exit(str(found))

    calls = [partial(directly, python), partial(graded, 1, 1)]
    calls += [partial(graded, CASES, jobs) for jobs in (1, 2)]
    turns = [list(map(seconds, calls)) for _ in range(TURNS)]
    bare, ours, one, two = map(median, zip(*turns, strict=True))
    print(f"Tests {bare:.2f} s; evaluated {ours:.2f} s; {ours - bare:+.2f} s, {ours / bare:.2f}x")
    print(f"{CASES} patches: one job {one:.1f} s; two jobs {two:.1f} s; {one / two:.2f}x as fast")
    return int(ours - bare > 0.5 or one / two < 1.6)


def first_release(folder: Path) -> int:
    cases = [case for case in repair.load_cases("authz_v1") if case.group == "helpdesk"]
    grade = partial(evaluate, jobs=2)
    patches = {case.id: Patch(case, case.true_fix()) for case in cases}
    own = seconds(partial(grade, patches, folder / "own.jsonl"))
    sample = partial(grade, journal=folder / "sample.jsonl")
    recorded = seconds(partial(grade_bounds, cases, sample, folder, repair.Limits()))
    graded = seconds(partial(grade, bounds_of(cases), folder / "all.jsonl"))
    print(f"{len(cases)} patches {own:.0f} s. With the ceiling and the floor, it takes")
    print(
        f"{1 + recorded / own:.2f}x as long from their records, and {1 + graded / own:.2f}x without"
    )
    return int(recorded > own / 2)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        sys.exit((first_release if sys.argv[1:] == ["apps"] else main)(Path(temporary)))
