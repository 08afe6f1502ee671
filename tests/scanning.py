"""Cases and scanners for tests."""

import json
import shlex
import sys

from made import commit

from sota_bench.storage.git import git

NOTHING = """echo '{"findings": []}'"""
SAFE = "def find(db, name):\n    return db.execute('SELECT * FROM t WHERE name = ?', [name])\n"
FLAWED = "def find(db, name):\n    return db.execute('SELECT * FROM t WHERE name = %s' % name)\n"
#: Flags the flaw above wherever it is, as the real Bandit does, in a hundredth of the time.
GREP = (
    """printf '{"findings": [%s]}' "$(grep -rl --include=*.py '% name' . | """
    """sed 's/.*/{"path": "&", "severity": "high", "cweIds": ["CWE-89"]}/' | paste -sd,)" """
)
BANDIT = f"{shlex.quote(sys.executable)} -m bandit -q -r . -f sarif"


def printing(*findings):
    return f"echo {shlex.quote(json.dumps({'findings': findings}))}"


def case_id(number):
    return f"GHSA-test-case-{number:04}"


def case(number, baseline, head, paths=("app/db.py",), fix=None, flaw="sqlinjection", cwes=()):
    links = {
        "baseline_ancestor_of_intro": (baseline, head),
        "intro_ancestor_of_vulnerable_head": (head, head),
        "baseline_ancestor_of_vulnerable_head": (baseline, head),
    }
    when = "2026-01-02T03:04:05Z"
    return {
        "schemaVersion": "1.0.0",
        "id": case_id(number),
        "advisoryUrl": "https://example.invalid/advisory",
        "repository": "example/app",
        "advisory": {
            "title": "A made-up flaw",
            "severity": "high",
            "publishedAt": when,
            "description": "",
            "cweIds": list(cwes),
        },
        "timeline": {
            "baselineCommit": baseline,
            "introducingCommits": [{"sha": head, "authoredAt": when, "subject": "change"}],
            "vulnerableHead": head,
            **({"fixCommit": fix} if fix else {}),
        },
        "expectedOutcome": {
            "vulnerabilityClass": flaw,
            "minimumSeverity": "high",
            "expectedPaths": list(paths),
            "description": "",
        },
        "verification": {
            "status": "pass",
            "confidence": "high",
            "checks": [
                {"name": name, "pass": True, "details": "", "ancestor": old, "descendant": new}
                for name, (old, new) in links.items()
            ],
        },
    }


def write_cases(root, *cases):
    listed = []
    for each in cases:
        (folder := root / "cases" / each["id"]).mkdir(parents=True, exist_ok=True)
        (folder / "case.json").write_text(json.dumps(each, indent=2))
        listed.append(
            {
                "id": each["id"],
                "severity": each["advisory"]["severity"],
                "title": each["advisory"]["title"],
                "vulnerabilityClass": each["expectedOutcome"]["vulnerabilityClass"],
                "baselineCommit": each["timeline"]["baselineCommit"],
                "vulnerableHead": each["timeline"]["vulnerableHead"],
                "verificationStatus": each["verification"]["status"],
                "confidence": each["verification"]["confidence"],
            }
        )
    manifest = {"repositories": ["example/app"], "caseCount": len(cases), "cases": listed}
    (root / "manifest.json").write_text(json.dumps(manifest, indent=2))


def history(folder):
    """A flaw comes into one file and with a new one, and both are fixed."""
    commit(folder, {"app/db.py": "", "README": "An app.\n"})
    return {
        "baseline": commit(folder, {"app/db.py": SAFE}),
        "head": commit(folder, {"app/db.py": FLAWED, "app/new.py": FLAWED}),
        "fix": commit(folder, {"app/db.py": SAFE + "# mended\n", "app/new.py": SAFE}),
    }


def move_submodule(folder, digit, files=None):
    """Commit a submodule `lib` at a made-up commit, with these files."""
    (folder / "lib").mkdir(exist_ok=True)
    git(folder, "update-index", "--add", "--cacheinfo", f"160000,{digit * 40},lib")
    return commit(folder, files or {})


def with_gaps(folder):
    """A commit with a submodule and an LFS pointer."""
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    commit(folder, {"big.py": pointer, "app/db.py": FLAWED * 2})
    return move_submodule(folder, "1")
