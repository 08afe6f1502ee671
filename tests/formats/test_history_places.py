import re
from pathlib import Path

import pytest
from made import commit, handler, handlers

from sota_bench.core.records import row_record
from sota_bench.formats import read_slice
from sota_bench.formats.history import import_history
from sota_bench.source.callers import CallGraph
from sota_bench.source.handlers import is_route
from sota_bench.source.places import Place
from sota_bench.storage.git import git

CLONE = Path("shop")
ONE, TWO = "CVE-2099-1001", "CVE-2099-1002"
ACCESS = "def can_read(user, record):\n    return True\n"
OWNED = ACCESS.replace("True", "record.owner == user")
VIEWS = """def load(user, key):
    return can_read(user, key)

def show(request):
    return load(request.user, 1)

def about(request):
    return "can_read"  # can_read
"""


def drafts(**options):
    return {row.finding_id: row for row in import_history(CLONE, "acme/shop", **options).rows}


def draft(before, after):
    commit(CLONE, before)
    commit(CLONE, after, f"Fix {ONE}")
    return drafts()[ONE]


def suggested(row):
    return {each["place"]: each["reason"] for each in (row.extra or {}).get("suggested_places", ())}


def test_entry_points_are_suggested_and_count_for_nothing():
    row = draft({"access.py": ACCESS, "views.py": VIEWS}, {"access.py": OWNED})
    assert row.places == ["access.py:1-2"]
    assert suggested(row) == {"views.py:4-5": "calls load, which calls can_read"}
    assert read_slice("history-acme-shop")[0].extra == row.extra
    assert "views.py" not in str(row_record(row, extra=False))


@pytest.mark.parametrize(("callers", "expected"), [(5, 5), (6, 0)])
def test_code_that_is_widely_shared_gets_no_entry_points(callers, expected):
    views = "".join(f"def show_{n}(request):\n    can_read(1, 2)\n" for n in range(callers))
    row = draft({"access.py": ACCESS, "views.py": views}, {"access.py": OWNED})
    assert len(suggested(row)) == expected


def test_a_fix_that_changes_one_of_its_entry_points_gets_no_others():
    views = VIEWS.replace('"can_read"', "can_read(1, 2)")
    fixed = {"access.py": OWNED, "views.py": views.replace("(1, 2)", "(request.user, 2)")}
    assert suggested(draft({"access.py": ACCESS, "views.py": views}, fixed)) == {}


ROUTED = {
    "main.go": "func main() {\n\tserve()\n}\n",
    "api/router.go": """func serve() {
\tr.Handle("POST", "/orders", auth, show)
\tr.Handle("POST", "/bills", auth, wrap(pay()))
}
func auth() {}
""",
    "api/views.go": "func show() {\n\tload()\n}\nfunc pay() {}\n",
    "db/store.go": "func load() {\n\tread()\n}\nfunc pay() {}\n",
}


@pytest.mark.parametrize(
    ("path", "old", "place", "expected"),
    [
        ("api/router.go", "wrap(", "3-3", {"api/views.go:4-4": "handles a changed route"}),
        ("api/views.go", "load(", "1-3", {"api/router.go:2-2": "registers show"}),
        ("db/store.go", "read(", "1-3", {"api/views.go:1-3": "calls load"}),
    ],
)
def test_routes_and_handlers_suggest_each_other(path, old, place, expected):
    row = draft(ROUTED, {path: ROUTED[path].replace(old, f"{old}admin, ")})
    assert row.places == row.fixed_places == [f"{path}:{place}"]
    assert suggested(row) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("router.get('/orders', auth, show);", True),
        ('path("orders/<int:id>/", views.show, name="order"),', True),
        ("$app->post('/orders', $show);", True),
        ('app.MapGet("/orders", Show);', True),
        ('@app.get("/orders", response_model=Order)', False),
        ("router.get('/orders', (req, res) => {", False),
        ("const orders = await http.get('/orders', options)", False),
        ('settings.get("orders", default)', False),
    ],
)
def test_a_route_is_told_by_its_line(line, expected):
    assert is_route(line) == expected


def test_suggestions_do_without_a_file_that_the_clone_lacks():
    commit(CLONE, {"access.py": ACCESS, "views.py": VIEWS, "large.py": "a = 1\n"})
    commit(CLONE, {"access.py": OWNED}, ONE)
    blob = git(CLONE, "rev-parse", "HEAD:large.py").decode().strip()
    (CLONE / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert list(suggested(drafts()[ONE])) == ["views.py:4-5"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"a.go": "func (t *T) CanDelete() {}", "b.go": "func (t *T) Delete() {}"}
            | {"c.go": "func (u *U) Delete(t T) {}"},
            {"b.go:1-1": "is guarded by CanDelete"},
        ),
        (
            {"a.js": "function check() {}", "b.js": "check2()\napp.get('/', () => check())"},
            {"b.js:2-2": "calls check"},
        ),
        (
            {"a.php": "<?php function drop() {}", "b.php": "<?php\nif ($a) {\n  drop();\n}"},
            {"b.php:2-4": "calls drop"},
        ),
        (
            {"a.py": "def local(f): pass", "b.py": "from a import local\n@local\ndef show(): pass"},
            {"b.py:2-3": "calls local"},
        ),
        (
            {f"{name}.py": "def get(): pass" for name in "abcd"}
            | {"e.py": "def one(): a.get()\ndef two(): data.get()\ndef three(): b.get()"},
            {"e.py:1-1": "calls get"},
        ),
        ({"a.py": "def one(): two()\ndef two(): three()\ndef three(): two(); one()"}, {}),
    ],
)
def test_callers_are_followed_by_name(files, expected):
    found = CallGraph(files).entry_points(Place(next(iter(files)), 1, 1))
    assert {str(place): reason for place, reason in found} == expected


@pytest.mark.parametrize(
    ("path", "function"),
    [
        ("a.py", "class {0}:\n    def get(self):\n        a()\n        b()\n        return {0}\n"),
        ("a.go", "func (x {0}) get() {{\n\ta()\n\tb()\n\treturn {0}\n}}\n"),
        ("a.java", "  void get({0} x) {{\n    a();\n    b();\n    c();\n  }}\n"),
    ],
)
def test_a_namesake_is_not_taken_for_the_flawed_function(path, function):
    def text(*functions):
        return f"class A {{\n{''.join(functions)}}}" if "java" in path else "".join(functions)

    order, bill = function.format("Order"), function.format("Bill")
    early = commit(CLONE, {path: text(order)})
    commit(CLONE, {path: text(order, bill)})
    commit(CLONE, {path: text(order, bill.replace("b()", "b(user)"))}, ONE)
    with pytest.raises(ValueError, match="not at the audited commit"):
        drafts(commit=early)
    assert drafts()[ONE].places[0].endswith("-11" if "java" in path else "-10")


def test_a_new_constant_is_no_place_and_a_function_may_have_grown():
    start = "class Other:\n    pass\n\n\ndef check(name):\n    a(name)\n"
    early = commit(CLONE, {"a.py": start})
    commit(CLONE, {"a.py": start + "    b()\n    c()\n    d()\n    e()\n"})
    commit(
        CLONE, {"a.py": f"SAFE = 1\n{start}    f(SAFE)\n    b()\n    c()\n    d()\n    e()\n"}, ONE
    )
    row = drafts(commit=early)[ONE]
    assert (row.places, suggested(row)) == (["a.py:5-6"], {})


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("page.html", "<hr>\n<div>\n  {{ banner|OLD }}\n</div>\n<hr>\n"),
        ("policy.rego", "package a\nallow {\n  input.OLD\n}\n"),
        ("roles.yaml", "a: 1\nviewer:\n  - read\n  - OLD\nb: 2\n"),
    ],
)
def test_in_any_text_file_the_place_is_the_changed_block(path, text):
    row = draft({path: text}, {path: text.replace("OLD", "new")})
    assert row.places == row.fixed_places == [f"{path}:2-4"]


def test_a_template_counts_beside_code_but_translations_and_settings_do_not():
    others = ("page.html", "locale/de.ftl", "app.yaml", "changes/7.security")
    before, after = (dict.fromkeys(others, text) for text in ("a\n", "b\n"))
    row = draft(before | {"access.py": ACCESS}, after | {"access.py": OWNED})
    assert sorted(row.places) == ["access.py:1-2", "page.html:1-1"]


def test_a_file_that_git_is_told_not_to_diff_is_read():
    row = draft({".gitattributes": "*.py -diff\n", "a.py": ACCESS}, {"a.py": OWNED})
    assert row.places == ["a.py:1-2"]


@pytest.mark.parametrize(
    ("path", "encoding", "reason"),
    [
        ("a.py", "utf-16", "a.py, which is binary, is in UTF-16"),
        ("a.py", "utf-8", "versions"),
        ("requirements.txt", "utf-8", "a dependency or the build in requirements.txt"),
        ("vendor/a.py", "utf-8", "not the project's code, such as vendor/a.py"),
    ],
)
def test_a_fix_without_a_place_is_skipped_for_its_true_reason(path, encoding, reason):
    commit(CLONE, {path: ""})
    for version, message in (("1.0.0", "Start"), ("1.0.1", ONE)):
        (CLONE / path).write_text(f"a = '{version}'\n", encoding)
        commit(CLONE, {}, message)
    with pytest.raises(ValueError, match=reason):
        drafts()


def test_a_file_whose_lines_end_in_cr_alone_is_skipped_for_that_reason():
    before, after = (f"import a\n{text}".replace("\n", "\r") for text in (ACCESS, OWNED))
    with pytest.raises(ValueError, match="ends its lines with CR alone"):
        draft({"a.py": before}, {"a.py": after})


def test_a_commit_for_several_advisories_is_divided_by_its_comments():
    commit(CLONE, {"a.py": handler("order"), "b.py": handler("bill")})
    named = handler("order", True).replace("    return", f"    # See {ONE}.\n    return")
    commit(CLONE, {"a.py": named, "b.py": handler("bill", True)}, f"Fix {ONE} and {TWO}")
    assert [row.places for row in drafts().values()] == [["a.py:1-3"], ["b.py:1-3"]]


def test_a_squashed_commit_is_divided_by_the_commits_of_its_branch():
    names = ("order", "bill")
    start = commit(CLONE, {"a.py": handlers(*names)})
    commit(CLONE, {"a.py": handlers(*names, fixed=names[:1])}, ONE)
    commit(CLONE, {"a.py": handlers(*names, fixed=names)}, TWO)
    git(CLONE, "branch", "fixes")
    git(CLONE, "reset", "--soft", start)
    commit(CLONE, {}, f"Security fixes\n\n* {ONE}\n* {TWO}")
    assert [row.places for row in drafts().values()] == [["a.py:1-3"], ["a.py:6-8"]]


def test_what_a_commit_that_only_mentions_the_advisory_changes_is_suggested():
    names = ("order", "bill")
    commit(CLONE, {"a.py": handlers(*names)})
    commit(CLONE, {"a.py": handlers(*names, fixed=names[:1])}, f"Fix {ONE}")
    commit(CLONE, {"a.py": handlers(*names, fixed=names)}, f"Fix {TWO}\n\nMuch as {ONE}.")
    rows = drafts()
    assert (rows[ONE].places, list(suggested(rows[ONE]))) == (["a.py:1-3"], ["a.py:6-8"])
    assert rows[TWO].places == ["a.py:6-8"]


def test_an_issue_number_that_was_used_long_ago_leads_to_no_fix():
    names = ("order", "bill")
    commit(CLONE, {"a.py": handlers(*names)})
    commit(CLONE, {"a.py": handlers(*names, fixed=names[1:])}, "Fixes #7")
    stored = git(CLONE, "cat-file", "commit", "HEAD")
    dated = re.sub(rb"> \d{10} ", b"> 1000000000 ", stored)
    old = git(CLONE, "hash-object", "-wt", "commit", "--stdin", stdin=dated).decode().strip()
    git(CLONE, "reset", old)
    fix = commit(CLONE, {"a.py": handlers(*names, fixed=names), "NEWS": f"- #7: {ONE}\n"}, ONE)
    assert drafts()[ONE].fix_commits == [fix]
