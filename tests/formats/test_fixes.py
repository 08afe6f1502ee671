"""`import fixes`: a table of commits as twins."""

import json
from pathlib import Path

import pytest
from made import commit
from scanning import FLAWED, SAFE, move_submodule

from sota_bench.formats import read_slice
from sota_bench.formats.fixes import import_fixes
from sota_bench.loop import fingerprint_dataset
from sota_bench.storage.git import git
from sota_bench.storage.repositories import Repositories

VECTOR = "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:N/A:N"
REST = "".join(f"setting_{n} = {n}\n" for n in range(20))


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    files = {f"{name}.py": f"{FLAWED}{REST}# {name}\n" for name in "abcdef"}
    made = {"root": commit(folder, files | {"tiny.py": "eval(x)\n"})}
    for name, changes in {
        "plain": {"a.py": SAFE + REST},
        "renamed": {"b.py": None, "new/b.py": SAFE + REST, "NEWS.md": "Mended.\n"},
        "rewritten": {"tiny.py": None, "small.py": "int(y)\n"},
        "moved": {"c.py": None, "new/c.py": files["c.py"]},
        "deleted": {"d.py": None},
        "added": {"guard.py": "check()\n"},
        "tests": {"NEWS.md": "More.\n"},
        "empty": {},
        "several": {"e.py": None, "guard.py": "check(1)\n"},
    }.items():
        made[name] = commit(folder, changes)
    made["submodule"] = move_submodule(folder, "1", {".gitmodules": "# lib\n"})
    made["bumped"] = move_submodule(folder, "2", {"guard.py": "check(2)\n"})
    branch = commit(folder, {"f.py": SAFE + REST})
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    parents = ("-p", made["bumped"], "-p", branch, "-m", "Merge")
    made["merge"] = git(folder, *author, "commit-tree", f"{branch}^{{tree}}", *parents).decode()[
        :40
    ]
    return folder, made


@pytest.fixture
def imported(app):
    def run(*lines):
        Path("fixes.csv").write_text("\n".join(lines).format_map(app[1]))
        return import_fixes("fixes.csv", Repositories({"a/b": app[0]}))

    return run


def test_date_vector_url_and_other_columns_are_kept(imported, app):
    flawed, fixed, undated, _ = imported(
        "Fix commit,CWE,Date,Vector,URL,Team,CVSS",
        f"{{plain}},89,2020-01-02,{VECTOR},https://example.invalid/1,web,6.5",
        "https://example.invalid/a/b/commit/{renamed},89,n/a",
    )
    for each in (flawed, fixed):
        assert (each.evidence_date, each.public_url) == ("2020-01-02", "https://example.invalid/1")
        assert each.extra == {"team": "web", "cvss": "6.5"}
    assert (flawed.expected_cvss_vector, fixed.expected_cvss_vector) == (VECTOR, None)
    date = git(app[0], "show", "-s", "--format=%cs", app[1]["renamed"]).decode().strip()
    assert undated.evidence_date == date and read_slice("fixes")[0] == flawed


@pytest.mark.parametrize(
    ("cells", "files"),
    [
        ("{renamed},89", ["b.py", "new/b.py"]),
        ("{renamed},89,b.py", ["b.py", "new/b.py"]),
        ("{renamed},89,.\\new\\b.py", ["b.py", "new/b.py"]),
        ("{rewritten},95", ["tiny.py", "small.py"]),
        ("{merge},89", ["f.py", "f.py"]),
        ("{bumped},89,guard.py", ["guard.py", "guard.py"]),
    ],
)
def test_each_twin_has_the_path_of_its_own_commit(imported, cells, files):
    rows = imported("fix_commit,cwe,file", cells)
    assert [(each.file, each.line) for each in rows] == [(file, 1) for file in files]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (",89", "fix_commit is empty; give the hash"),
        ("{plain}", "cwe is empty; give"),
        ("{plain} {merge},89", "give one commit"),
        ("0000000,89", "lacks '0000000'; correct it"),
        ("{root},89", "is a root commit"),
        ("{submodule},89", "only moves the submodule lib"),
        ("{bumped},89,lib/a.py", "only moves the submodule lib"),
        ("{bumped},89", "changes lib, guard.py; name the flawed one"),
        ("{several},89", "changes e.py, guard.py; name the flawed one"),
        ("{moved},89", "changes no line of c.py"),
        ("{deleted},89", "deletes d.py"),
        ("{added},89", "adds guard.py"),
        ("{tests},89", "only tests and docs"),
        ("{empty},89", "changes no file"),
        ("{plain},89,b.py", "does not change 'b.py'; as `file`, choose a.py"),
        ("{plain},89,,01/02/2020", "write date as YYYY-MM-DD"),
        ("{plain},89,,,CVSS:3.1/AV:N", "vector: .*correct the cell"),
    ],
)
def test_a_row_that_gives_no_twins_is_refused_with_its_line(imported, cells, reason):
    with pytest.raises(ValueError, match=f"line 2: .*{reason}.*fixes.csv"):
        imported("fix_commit,cwe,file,date,vector", cells)


def test_all_bad_rows_are_named_at_once(imported):
    rows = (",89", "{plain},89", "{plain}", "0000000,89", "{root},89", "{tests},89")
    lines = "".join(f"\n  line {number}: .*" for number in (2, 4, 5, 6, 7))
    with pytest.raises(ValueError, match=f"^5 rows cannot be used:{lines}fixes.csv"):
        imported("fix_commit,cwe", *rows)
    assert not Path("datasets").exists()


def test_a_slice_that_was_imported_without_dates_keeps_its_rows_and_grows(imported):
    imported("fix_commit,cwe", "{plain},89")
    file = Path("datasets/imported/fixes.jsonl")
    old = [json.loads(line) for line in file.read_text().splitlines()]
    undated = ({k: v for k, v in each.items() if k != "evidence_date"} for each in old)
    file.write_text("".join(json.dumps(each) + "\n" for each in undated))
    before = fingerprint_dataset(read_slice("fixes"))
    with pytest.warns(UserWarning, match="1 fixes stay as they were first imported"):
        rows = imported("fix_commit,cwe", "{plain},89", "{renamed},89")
    assert fingerprint_dataset(rows[:2]) == before and rows[2].evidence_date
