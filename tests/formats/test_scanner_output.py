import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sota_bench.findings import Finding
from sota_bench.formats.scanner_output import check_scan, read_findings, read_scan, warn_of_remarks
from sota_bench.systems.scanner import Scanner
from sota_bench.targets import Target

ROOT = Path("/scanned/tree")

pytestmark = pytest.mark.filterwarnings("ignore:the scanner's output")


def at(uri="a.py", line=3, **artifact):
    place = {"artifactLocation": {"uri": uri, **artifact}, "region": {"startLine": line}}
    return {"physicalLocation": place}


def result(**others):
    return {"ruleId": "R", "message": {"text": "m"}, "locations": [at()]} | others


def rule(name="R", cwe=89, **others):
    return {"id": name, "properties": {"tags": [f"CWE-{cwe}"]}} | others


def sarif(*results, rules=None, extensions=(), **run):
    tool = {"driver": {"name": "t", "rules": rules or [rule()]}, "extensions": list(extensions)}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": list(results)} | run]}


def semgrep(path="a.py", errors=(), **extra):
    extra = {"severity": "ERROR", "message": "m", "metadata": {"cwe": ["CWE-89: SQL"]}} | extra
    found = {"check_id": "R", "path": path, "start": {"line": 3}, "extra": extra}
    return {"results": [found], "errors": list(errors)}


def simple(path="a.py", **others):
    found = {"path": path, "line": 3, "ruleId": "R", "cweIds": ["CWE-89"], "message": "m"}
    return {"findings": [found | others]}


def identifier(kind, value):
    return {"type": kind, "name": f"{kind.upper()}-{value}", "value": value}


def gitlab(path="a.py", status="success", messages=(), **others):
    found = {"id": "1", "name": "n", "description": "m", "severity": "High"}
    found["identifiers"] = [identifier("semgrep_id", "R"), identifier("cwe", "89")]
    found["identifiers"] += [identifier("brakeman_warning_code", "79")]
    found["location"] = {"file": path, "start_line": 3, "end_line": 4}
    scan = {"type": "sast", "status": status, "messages": list(messages)}
    return {"version": "15.0.7", "vulnerabilities": [found | others], "scan": scan}


def parse_findings(output, root=None, format="auto"):
    check_scan(scan := read_scan(output, root, format))
    warn_of_remarks(scan.remarks, scan.examples, "the scanner's output")
    return scan.findings


def parsed(document, root=ROOT, **options):
    return parse_findings(json.dumps(document).encode(), root=root, **options)


def only(document, root=ROOT):
    (finding,) = parsed(document, root)
    return finding


def saved(document):
    Path("out.json").write_text(json.dumps(document))
    return "out.json"


def test_all_formats_give_one_finding():
    expected = Finding("a.py", 3, "R", ("CWE-89",), "high", "m")
    assert only(sarif(result(level="error"))) == expected
    assert only(semgrep()) == expected
    assert only(gitlab()) == expected
    assert only(simple(severity="HIGH")) == expected
    assert only({"findings": [expected.to_dict()]}) == expected


def test_gitlabs_report_may_leave_out_all_that_its_schema_allows():
    bare = {"id": "1", "identifiers": [identifier("CWE", "22")], "location": {}}
    assert only({"vulnerabilities": [bare]}) == Finding(rule="22", cwes=("CWE-22",))
    assert only(gitlab(severity="High.")).severity == "high"
    older = only(gitlab(description=None, message="old", severity="Unknown"))
    assert (older.message, older.severity) == ("old", None)
    assert parsed({"version": "14.0.0", "vulnerabilities": []}) == []


def test_a_review_bots_category_and_description_are_its_rule_and_message():
    found = {"file": "a.py", "line": 3, "category": "sql_injection", "description": "m"}
    [mapped] = read_findings(saved({"findings": [found]}), cwe_map={"sql_*": ["CWE-89"]})
    assert mapped == Finding("a.py", 3, "sql_injection", ("CWE-89",), "medium", "m")
    other = {"file_path": "a.py", "start_line": 3, "type": [1], "title": "CWE-89", "body": "m"}
    assert only({"findings": [other]}) == Finding("a.py", 3, "CWE-89", ("CWE-89",), "medium", "m")
    assert only(simple(category="c", description="d")) == only(simple())


@pytest.mark.parametrize(
    "write", [lambda p: sarif(result(locations=[at(p)])), semgrep, simple, gitlab]
)
@pytest.mark.parametrize(
    "path",
    [
        "my dir/a.py",
        "my%20dir/a.py",
        "my dir\\a.py",
        "my%20dir%5Ca.py",
        "./my dir//b/../a.py",
        "../tree/my dir/a.py",
        "/scanned/tree/my dir/a.py",
        "file:///scanned/tree/my%20dir/a.py",
        "file:/scanned/tree/my%20dir/a.py",
        "file://localhost/scanned/tree/my%20dir/a.py",
    ],
)
def test_every_spelling_gives_one_path(write, path):
    assert only(write(path)).path == "my dir/a.py"


@pytest.mark.parametrize(
    "uri", ["file:///c:/Tree/A.py", "C:\\tree\\A.py", "file:///C%3A/tree/A.py"]
)
def test_a_windows_root_matches_in_any_case(uri):
    assert only(simple(uri), Path("C:\\tree")).path == "A.py"


@pytest.mark.parametrize(
    "path", ["vendor/x/src/a.py", "/scanned/tree2/a.py", "/a.py", "../a.py", "https://x.test/a.py"]
)
def test_a_path_elsewhere_is_not_shortened(path):
    assert only(simple(path)).path == path


def test_findings_outside_the_root_are_warned_of():
    with pytest.warns(UserWarning, match="not in the tree: 1, such as '/src/a.py'"):
        read_findings(saved(simple("/src/a.py")), ROOT)


@pytest.mark.parametrize(("root", "written"), [("link", "real"), ("real", "link")])
def test_the_root_may_be_reached_through_a_link(tmp_path, root, written):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    assert only(simple((tmp_path / written / "a.py").as_uri()), Path(root)).path == "a.py"


def test_a_file_whose_name_looks_encoded_keeps_it(tmp_path):
    (tmp_path / "a%20b.py").touch()
    assert only(semgrep("a%20b.py"), tmp_path).path == "a%20b.py"
    assert only(sarif(result(locations=[at("a%2520b.py")])), tmp_path).path == "a%20b.py"


@pytest.mark.parametrize(
    ("base", "top", "path"),
    [
        ("SRC", {"uri": "file:///scanned/tree/"}, "src/a.py"),
        ("SRC", {"uri": "file:///scanned/tree/lib"}, "lib/src/a.py"),
        ("SRC", {"uri": "file:///in/a/container/"}, "src/a.py"),
        ("SRC", {}, "src/a.py"),
        ("%SRCROOT%", {}, "a.py"),
        ("SYSROOT", {}, "/usr/a.py"),
    ],
)
def test_bases_are_resolved(base, top, path):
    bases = {
        "SRC": {"uri": "src/", "uriBaseId": "PROJECTROOT"},
        "PROJECTROOT": top,
        "SYSROOT": {"uri": "file:///usr/"},
    }
    log = sarif(result(locations=[at(uriBaseId=base)]), originalUriBaseIds=bases)
    assert only(log).path == path


def test_a_result_gives_a_finding_for_each_location_and_one_for_none():
    by_index = {"physicalLocation": {"artifactLocation": {"index": 1}}}
    artifacts = [{"location": {"uri": name}} for name in ("x.py", "y.py")]
    results = result(locations=[at(line=0), by_index, at("b.py", 7)]), result(locations=[])
    places = [(each.path, each.line) for each in parsed(sarif(*results, artifacts=artifacts))]
    assert places == [("a.py", None), ("y.py", None), ("b.py", 7), (None, None)]


@pytest.mark.parametrize(
    ("reference", "name", "cwes"),
    [
        ({"ruleId": "B"}, "B", ("CWE-2",)),
        ({"ruleIndex": 1}, "B", ("CWE-2",)),
        ({"ruleId": "B", "ruleIndex": 0}, "B", ("CWE-2",)),
        ({"ruleId": "B", "ruleIndex": -1}, "B", ("CWE-2",)),
        ({"ruleId": "B/variant"}, "B/variant", ("CWE-2",)),
        ({"rule": {"guid": "g-b"}}, "B", ("CWE-2",)),
        ({"ruleId": "X"}, "X", ("CWE-3",)),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, "X", ("CWE-3",)),
        ({"ruleIndex": 1, "rule": {"toolComponent": {"guid": "g-pack"}}}, "A", ("CWE-4",)),
        ({"ruleId": "A", "rule": {"toolComponent": {"index": 0}}}, "A", ("CWE-4",)),
        ({"ruleId": "unlisted", "ruleIndex": 0}, "unlisted", ()),
    ],
)
def test_the_rule_is_found(reference, name, cwes):
    pack = {"guid": "g-pack", "rules": [rule("X", 3), rule("A", 4)]}
    rules = [rule("A", 1), rule("B", 2, guid="g-b")]
    finding = only(sarif(reference, rules=rules, extensions=[pack]))
    assert (finding.rule, finding.cwes) == (name, cwes)


def test_each_run_has_its_own_rules():
    runs = [sarif(result(), rules=[rule(cwe=number)])["runs"][0] for number in (1, 2)]
    findings = parsed({"version": "2.1.0", "runs": runs})
    assert [each.cwes for each in findings] == [("CWE-1",), ("CWE-2",)]


@pytest.mark.parametrize("key", ["tags", "cwe", "cweIds"])
@pytest.mark.parametrize("value", ["CWE-79: XSS", ["top-10", "external/cwe/cwe-079", "CWE-79"]])
def test_every_spelling_gives_one_cwe(key, value):
    assert only(sarif(result(), rules=[rule(properties={key: value})])).cwes == ("CWE-79",)
    assert only(sarif(result(properties={key: value}))).cwes == ("CWE-79",)
    assert only(semgrep(metadata={"cwe": value})).cwes == ("CWE-79",)
    assert only(simple(cweIds=value)).cwes == ("CWE-79",)


@pytest.mark.parametrize(
    ("taxon", "cwes"),
    [
        ({"id": "79", "toolComponent": {"name": "CWE"}}, ("CWE-79",)),
        ({"index": 0, "toolComponent": {"index": 1}}, ("CWE-22",)),
        ({"guid": "g-22", "toolComponent": {"guid": "g-cwe"}}, ("CWE-22",)),
        ({"id": "CWE-78"}, ("CWE-78",)),
        ({"id": "3", "toolComponent": {"name": "OWASP"}}, ()),
    ],
)
def test_taxa_and_relationships_name_cwes(taxon, cwes):
    cwe = {"name": "CWE", "guid": "g-cwe", "taxa": [{"id": "22", "guid": "g-22"}]}
    taxonomies = [{"name": "OWASP"}, cwe]
    related = [{"target": taxon}, {"target": {"id": "CWE-1"}, "kinds": ["disjoint"]}]
    by_rule = sarif(result(), rules=[{"id": "R", "relationships": related}], taxonomies=taxonomies)
    by_result = sarif(result(taxa=[taxon]), rules=[{"id": "R"}], taxonomies=taxonomies)
    assert only(by_rule).cwes == only(by_result).cwes == cwes


def test_a_results_own_cwes_keep_only_those_of_the_rule_that_always_hold():
    related = [{"target": {"id": "CWE-74"}, "kinds": ["superset"]}, {"target": {"id": "CWE-78"}}]
    log = sarif(result(taxa=[{"id": "CWE-79"}]), rules=[rule(relationships=related)])
    assert only(log).cwes == ("CWE-79", "CWE-74")


@pytest.mark.parametrize(
    ("state", "count"),
    [
        *(({"kind": kind}, 0) for kind in ("pass", "informational", "notApplicable")),
        *(({"kind": kind}, 1) for kind in ("fail", "open", "review")),
        ({"baselineState": "absent"}, 0),
        ({"baselineState": "unchanged"}, 1),
        ({"suppressions": [{"kind": "inSource"}]}, 0),
        ({"suppressions": [{"status": "accepted"}]}, 0),
        ({"suppressions": [{"status": "rejected"}, {"status": "underReview"}]}, 1),
        ({"suppressions": []}, 1),
    ],
)
def test_only_active_results_are_findings(state, count):
    assert len(parsed(sarif(result(**state)))) == count


def test_semgrep_leaves_out_ignored_results_and_survives_an_unreadable_file():
    assert parsed(semgrep(is_ignored=True)) == []
    errors = [{"level": "warn", "message": "slow"}, {"level": "error", "path": "b.py"}]
    assert len(parsed(semgrep(errors=errors))) == 1


@pytest.mark.parametrize(
    ("own", "of_rule", "band"),
    [
        ({}, {}, "medium"),
        ({"kind": "review"}, {"defaultConfiguration": {"level": "error"}}, "low"),
        ({}, {"defaultConfiguration": {"level": "error"}}, "high"),
        ({"level": "note"}, {"defaultConfiguration": {"level": "error"}}, "low"),
        ({"level": "ERROR "}, {}, "high"),
        ({}, {"defaultConfiguration": {"level": "Note"}}, "low"),
        ({"level": "note"}, {"properties": {"security-severity": "9.0"}}, "critical"),
        ({"level": "error"}, {"properties": {"security-severity": 0}}, "low"),
        ({"level": "error"}, {"properties": {"security-severity": "NaN"}}, "high"),
        (
            {"properties": {"security-severity": 7}},
            {"properties": {"security-severity": 2}},
            "high",
        ),
    ],
)
def test_severity(own, of_rule, band):
    assert only(sarif(result(**own), rules=[rule(**of_rule)])).severity == band


def test_an_invocation_overrides_the_default_level_of_its_own_results():
    override = {"descriptor": {"index": 0}, "configuration": {"level": "note"}}
    lowered = {"executionSuccessful": True, "ruleConfigurationOverrides": [override]}
    assert only(sarif(result(), invocations=[lowered])).severity == "low"
    results = [result(provenance={"invocationIndex": index}) for index in (0, 1)]
    findings = parsed(sarif(*results, invocations=[{}, lowered]))
    assert [each.severity for each in findings] == ["medium", "low"]


def test_messages_are_looked_up_and_filled():
    rules = [rule(messageStrings={"use": {"text": "{1} {{0}} {0} {2}"}})]
    log = sarif(result(message={"id": "use", "arguments": ["{1}", "b"]}), rules=rules)
    assert only(log).message == "b {0} {1} {2}"


FATAL = {"level": "fatal", "value": "no access"}
FAILED = [{"executionSuccessful": False}]
NO_RULES = [{"toolExecutionNotifications": [{"level": "error", "message": {"text": "bad rule"}}]}]
LOOP = {"A": {"uri": "a/", "uriBaseId": "B"}, "B": {"uri": "b/", "uriBaseId": "A"}}


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (sarif(invocations=FAILED), "executionSuccessful is false"),
        (sarif(invocations=NO_RULES), "failed: 'bad rule'"),
        (sarif(invocations=[{"toolExecutionNotifications": [{"level": "ERROR"}]}]), "failed"),
        (sarif(results=None), "results is null or missing"),
        (sarif(externalPropertyFileReferences={"results": [{}]}), "in other files"),
        ({"version": "2.1.0", "runs": None}, 'list under "runs"'),
        ({"version": "1.0.0", "runs": []}, "write 2.1.0"),
        (sarif(result(locations=[at(uriBaseId="A")]), originalUriBaseIds=LOOP), "of itself"),
        (sarif(result(), result(locations=[at(None, index=4)])), "result 2: .* no artifact"),
        (sarif(result(locations=[at(line="top")])), "result 1: a line must be"),
        ({"results": [], "errors": [{"level": "error", "message": "no config"}]}, "no config"),
        ({"results": [], "errors": [], "metrics": {}, "generated_at": ""}, "-f sarif"),
        ({"findings": [{"where": "a.py"}]}, "finding 1: no key names its file.*where"),
        (gitlab(status="failure") | {"vulnerabilities": []}, "scan.status is failure"),
        (gitlab(messages=[FATAL]) | {"vulnerabilities": []}, "failed: 'no access'"),
        (gitlab(location={"start_line": "top"}), "vulnerability 1: a line must be"),
        ({"vulnerabilities": [{"identifiers": {"CWE": []}}], "ok": False}, "unknown shape"),
        ({"version": "2.1.0", "runs": [None]}, "results is null or missing"),
        ({"findings": [], "error": "out of memory"}, "failed: 'out of memory'"),
        ({"Issues": []}, "unknown shape.*Issues.*SARIF 2.1.0, Semgrep"),
        ([simple()], "no JSON object; expected SARIF"),
    ],
)
def test_a_failed_or_unreadable_scan_is_an_error_and_not_a_miss(document, reason):
    with pytest.raises(ValueError, match=reason):
        parsed(document)
    with pytest.raises(ValueError, match=rf"{reason}.*\(in out.json\)"):
        read_findings(saved(document))


def remarked(document):
    return dict(+read_scan(json.dumps(document).encode(), ROOT, "auto").remarks)


@pytest.mark.parametrize(
    "document",
    [
        sarif(result(), invocations=FAILED),
        sarif(result(), invocations=NO_RULES),
        sarif(result(), invocations=[{"processStartFailureMessage": "no java"}]),
        {"version": "2.1.0", "runs": sarif(result())["runs"] + sarif(results=None)["runs"]},
        semgrep(errors=[{"level": "error", "message": "one rule is bad"}]),
        simple() | {"error": "out of memory"},
    ],
)
def test_the_findings_of_a_failed_scan_count_on_every_path(document):
    with pytest.warns(UserWarning, match="Scans that report a failure: 1, such as"):
        assert len(read_findings(saved(document))) == 1
    with pytest.warns(UserWarning, match="some may be missing"):
        assert len(parsed(document)) == 1
    answer = Scanner(f"cat {Path('out.json').absolute()}")(Target("t", {"files": {"a.py": ""}}))
    assert (len(answer["findings"]), answer["remarks"]) == (1, {"failed": 1})


def notifying(*notifications, **invocation):
    log = sarif(invocations=[{"toolExecutionNotifications": list(notifications)} | invocation])
    log["runs"][0]["tool"]["driver"]["notifications"] = [
        {"id": "read", "defaultConfiguration": {"level": "none"}},
        {"id": "parse", "messageStrings": {"m": {"text": "cannot parse {0}"}}},
    ]
    return log


READ = {"descriptor": {"id": "read"}, "locations": [at()]}
LOUDER = [{"descriptor": {"index": 0}, "configuration": {"level": "warning"}}]
TWO_RULES = [rule("A"), rule("B")]
NOSEC = {"metrics": {"_totals": {"nosec": 2, "skipped_tests": 1}}}


@pytest.mark.parametrize(
    ("document", "counts"),
    [
        (notifying({"level": "error", "locations": [at()]}, {}), {"notified": 2}),
        (notifying(READ, {"level": "note"}), {}),
        (notifying(READ, notificationConfigurationOverrides=LOUDER), {"notified": 1}),
        (semgrep(errors=[{"level": "warn", "path": "b.py"}, {"level": "info"}]), {"notified": 1}),
        (semgrep() | {"paths": {"scanned": []}}, {"no_files": 1}),
        (semgrep(is_ignored=True), {"suppressed": 1}),
        (sarif(result(suppressions=[{"kind": "inSource"}])), {"suppressed": 1}),
        (sarif(result(suppressions=[{"status": "rejected"}]), result(suppressions=[])), {}),
        (sarif(properties=NOSEC), {"suppressed": 3}),
        (sarif(result(kind="pass"), result(baselineState="absent")), {"inactive": 2}),
        (sarif(result(ruleId="B", ruleIndex=0), rules=TWO_RULES), {"disputed": 1}),
        (sarif(result(ruleId="B", ruleIndex=7), rules=TWO_RULES), {"disputed": 1}),
        (sarif(result(ruleId="B", rule={"id": "A"}), rules=TWO_RULES), {"disputed": 1}),
        (
            sarif(result(ruleId="B", ruleIndex=0, rule={"index": 1}), rules=TWO_RULES),
            {"disputed": 1},
        ),
        (sarif(result(ruleId="B/1", ruleIndex=1, rule={"id": "B"}), rules=TWO_RULES), {}),
        (sarif(result(ruleId="B", ruleIndex=-1), rules=TWO_RULES), {}),
    ],
)
def test_what_a_scan_leaves_out_or_complains_of_is_counted(document, counts):
    assert remarked(document) == counts


def test_a_notification_is_shown_with_its_file_and_its_filled_message():
    said = {"descriptor": {"index": 1}, "message": {"id": "m", "arguments": ["it"]}}
    with pytest.warns(UserWarning, match="parse: 1, such as 'b.py: cannot parse it'"):
        read_findings(saved(notifying(said | {"locations": [at("b.py")]})))


def test_a_result_with_no_location_is_in_its_analysis_target():
    assert only(sarif(result(locations=[], analysisTarget={"uri": "b.py"}))).path == "b.py"


def test_paths_are_resolved_against_the_files_under_the_root(tmp_path):
    for name in ("src/main/java/com/acme/A.java", "one/B.java", "two/B.java"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    log = sarif(*(result(locations=[at(p)]) for p in ("com/acme/A.java", "B.java", "C.java")))
    with pytest.warns(UserWarning) as said:
        found = read_findings(saved(log), tmp_path)
    assert [each.path for each in found] == ["src/main/java/com/acme/A.java", "B.java", "C.java"]
    assert "not in the tree: 1, such as 'C.java'" in str(said[0].message)
    assert "fit several files: 1, such as 'B.java'" in str(said[1].message)


def test_a_format_that_is_named_is_not_guessed():
    assert parsed({"results": []}, format="semgrep") == []
    with pytest.raises(ValueError, match='"findings"'):
        parsed(sarif(), format="simple")
    with pytest.raises(ValueError, match="auto, sarif, simple, semgrep"):
        parsed(sarif(), format="xml")


@pytest.mark.parametrize("before", ["\ufeff", "[main] INFO {a}\r\n", "1 file\n\n"])
def test_lines_around_the_json_are_passed_over(before):
    output = f"{before}{json.dumps(simple(), indent=1)}\nDone in 2 s\n"
    assert parse_findings(output.encode()) == parsed(simple())


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (b" \n", "empty"),
        (b"scanner: not found\n", "starts with 'scanner: not found'"),
        (b'Scanning\n{"findings": [', "line 2: not valid JSON.*'Scanning'"),
        (b'{"findings": []}\n{"findings": [{"path": "a"}]}', "more JSON"),
        (b'{"findings": ["\xff"]}', "UTF-8"),
        (b'{"a":' * 200_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_output_that_is_not_one_json_object_is_refused(output, reason):
    with pytest.raises(ValueError, match=reason):
        parse_findings(output)


def test_an_oversized_file_is_refused():
    with open("huge.sarif", "wb") as file:
        file.truncate(512 * 2**20 + 1)
    with pytest.raises(ValueError, match="limit of 512 MiB"):
        read_findings("huge.sarif")


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


TAXON = {"id": "79", "index": 0, "toolComponent": {"name": "CWE", "index": 0}}
OVERRIDE = {"descriptor": {"id": "R"}, "configuration": {"level": "note"}}
RICH = sarif(
    result(taxa=[TAXON], properties={"cwe": 1}, suppressions=[{"status": "rejected"}], kind="fail"),
    result(rule={"index": 0, "toolComponent": {"index": 0}}, level="note"),
    result(message={"id": "m", "arguments": ["a"]}, locations=[at(None, index=0)]),
    rules=[rule(relationships=[{"target": TAXON}], messageStrings={"m": {"text": "{0}"}})],
    extensions=[{"rules": [rule(defaultConfiguration={"level": "error"})]}],
    taxonomies=[{"name": "CWE", "taxa": [{"id": "79"}]}],
    artifacts=[{"location": {"uri": "a.py", "uriBaseId": "SRC"}}],
    originalUriBaseIds={"SRC": {"uri": "file:///scanned/"}},
    invocations=[{"executionSuccessful": True, "ruleConfigurationOverrides": [OVERRIDE]}],
)
OTHERS = [
    semgrep(errors=[{"level": "warn"}]),
    simple(severity="low"),
    gitlab(messages=[{"level": "warn", "value": "slow"}]),
]
SOUND = st.sampled_from([RICH, RICH, *OTHERS])
ODD = st.sampled_from([None, True, -1, 10**30, 1.5, "", "/\0/a", "%\ud800", [], [[]], {}, {"a": 1}])


def check_read_or_refused(output):
    try:
        findings = parse_findings(output, root=ROOT)
    except ValueError as error:
        assert 0 < len(str(error)) < 1000
        return
    for each in findings:
        assert all(isinstance(text, str) for text in (each.rule, each.message, *each.cwes))
        assert each.path is None or (isinstance(each.path, str) and each.path)
        assert each.line is None or (type(each.line) is int and each.line > 0)
        assert each.severity in (None, "low", "medium", "high", "critical")


def test_the_log_that_is_damaged_below_is_sound():
    assert len(parsed(RICH)) == 3


NOTICE = {"descriptor": {"id": "N"}, "level": "error", "message": {"text": "t"}}
OPTIONAL = sarif(
    result(rule={"id": "R", "index": 0}, ruleIndex=0, provenance={"invocationIndex": 0}),
    result(ruleId=None, ruleIndex=0, rule={"index": 0}, message={"id": "m"}),
    rules=[rule(relationships=[{"target": TAXON, "kinds": ["equal"]}], messageStrings={"m": {}})],
    invocations=[
        {
            "ruleConfigurationOverrides": [OVERRIDE],
            "toolExecutionNotifications": [NOTICE | {"locations": [at()]}],
        }
    ],
    externalPropertyFileReferences={"results": []},
)


def changed(document, number, change):
    copy = json.loads(json.dumps(document))
    change(*list(slots(copy))[number])
    return copy


def outcome(document, format):
    try:
        scan = read_scan(json.dumps(document).encode(), ROOT, format)
    except ValueError:
        return None
    return scan.findings, scan.remarks


@pytest.mark.parametrize(
    ("sound", "format"),
    [
        (RICH, "sarif"),
        (OPTIONAL, "sarif"),
        *zip(OTHERS, ["semgrep", "simple", "gitlab"], strict=True),
    ],
)
def test_null_is_read_as_if_nothing_stood_there(sound, format):
    for number, (holder, key) in enumerate(slots(sound)):
        nulled = outcome(changed(sound, number, lambda h, k: h.__setitem__(k, None)), format)
        assert nulled or key in ("runs", "results", "findings", "vulnerabilities", "artifacts"), key
        if isinstance(holder, dict) and key != "path":
            assert nulled == outcome(changed(sound, number, dict.pop), format), key
        if isinstance(holder[key], list) and key != "runs":
            longer = changed(sound, number, lambda h, k: h[k].append(None))
            assert outcome(longer, format) == outcome(sound, format), key


def test_a_null_keeps_the_index_of_what_follows_it():
    rules = [None, rule(relationships=[None])]
    found = only(sarif(None, result(ruleId=None, ruleIndex=1), rules=rules))
    assert (found.rule, found.cwes) == ("R", ("CWE-89",))


@settings(max_examples=1000)
@given(SOUND, ODD | st.text(), st.data())
@pytest.mark.slow
def test_a_damaged_value_is_read_or_refused(sound, odd, data):
    document = json.loads(json.dumps(sound))
    places = list(slots(document))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = odd
    check_read_or_refused(json.dumps(document).encode())


@given(SOUND, st.integers(0, 300), st.integers(0, 20), st.binary(max_size=4))
def test_damaged_bytes_are_read_or_refused(sound, start, length, noise):
    output = json.dumps(sound, indent=0).encode()
    check_read_or_refused(output[:start] + noise + output[start + length :])


def test_real_bandit(tmp_path):
    (tmp_path / "my dir").mkdir()
    (tmp_path / "my dir" / "é.py").write_text("eval(a)  # nosec\nexec(a)\n")
    (tmp_path / "broken.py").write_text("def (:\n")
    for target in (".", tmp_path):
        command = [sys.executable, "-m", "bandit", "-r", target, "-f", "sarif"]
        (found,) = parse_findings(
            subprocess.run(command, capture_output=True).stdout, root=tmp_path
        )
        assert (found.path, found.line, found.cwes) == ("my dir/é.py", 2, ("CWE-78",))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "first", "cwes"),
    [
        ("brakeman", ("Gemfile.lock", 115), {"": 32}),
        ("findsecbugs", ("javax/servlet/http/HttpServlet.java", 580), {"": 48}),
        ("njsscan", ("index.js", 321), {"327": 1, "798": 2}),
        (
            "gosec",
            ("go-test-bench/pkg/servestd/servestd.go", 69),
            {"79": 25, "703": 5, "22": 4, "78": 2, "276": 2},
        ),
        (
            "flawfinder",
            ("src/tree/param.cc", 29),
            {"120": 19, "120 20": 14, "119 120": 11, "126": 4, "327": 2, "134": 2, "190": 1},
        ),
    ],
)
def test_five_real_scanners(outside_data, name, first, cwes):
    findings = read_findings(outside_data / "sarif" / f"{name}.sarif", "/src")
    assert (findings[0].path, findings[0].line) == first
    assert Counter(" ".join(each.cwes).replace("CWE-", "") for each in findings) == cwes


def test_a_key_may_be_spelled_in_any_case_and_a_blank_one_hides_no_other():
    found = {"FilePath": "a.py", "Start_Line": 3, "cweIds": [89], "cwe_ids": [], "rule_id": "R"}
    assert only({"findings": [found]}) == Finding("a.py", 3, "R", ("CWE-89",), "medium")
