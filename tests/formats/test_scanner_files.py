"""Files that a scanner wrote elsewhere, as answers to an audit."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from made import card_of, commit, row, write_jsonl
from scanning import BANDIT, FLAWED, SAFE

import sota_bench as sb
from sota_bench.formats.scanner_files import signs_of_another_commit
from sota_bench.formats.scanner_output import read_scan
from sota_bench.storage.repositories import remember_clone

FILES = {"app/db.py": FLAWED, "app/other.py": FLAWED, "app/quiet.py": SAFE}
QUERY = FLAWED.split("\n")[1]


def flaws(name, sha):
    """Scanners find the first and miss the second."""
    about = {"task": "audit", "vertical": "other", "cwe": ["CWE-89"], "commit_sha": sha}
    about |= {"repo": f"acme/{name}", "group": name}
    paths = ("app/db.py", "app/quiet.py")
    return [row(f"{name}{n}", **about, places=[f"{path}:1-2"]) for n, path in enumerate(paths)]


@pytest.fixture(scope="module")
def clones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clones")
    names = ("shop", "shop-admin")
    return {name: (folder / name, commit(folder / name, FILES, name)) for name in names}


@pytest.fixture(autouse=True)
def shas(clones):
    for name, (clone, _) in clones.items():
        remember_clone(Path(), f"acme/{name}", clone)
    rows = [each for name, (_, sha) in clones.items() for each in flaws(name, sha)]
    write_jsonl(Path("one.jsonl"), rows[:2]), write_jsonl(Path("two.jsonl"), rows)
    return [sha for _, sha in clones.values()]


def sarif(path="app/db.py", line=2, snippet=QUERY, revision=None, rule="CWE-89"):
    region = {"startLine": line} | ({"snippet": {"text": snippet}} if snippet else {})
    place = {"physicalLocation": {"artifactLocation": {"uri": path}, "region": region}}
    run = {"results": [{"ruleId": rule, "locations": [place]}]}
    run["versionControlProvenance"] = [{"repositoryUri": "x", "revisionId": revision}]
    return {"version": "2.1.0", "runs": [run]}


def save(name, document):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(document))
    return name


def test_real_bandits_file_gives_what_running_it_gives(clones):
    output = subprocess.run(BANDIT, shell=True, cwd=clones["shop"][0], capture_output=True).stdout
    Path("bandit.sarif").write_bytes(output)
    Path("r.toml").write_text(
        'label = "r"\nslices = ["one.jsonl"]\nfixed_reference = true\n'
        f'naive = {{ name = "run", scanner = {json.dumps(BANDIT)} }}\n'
        'methods = [{ name = "file", predictions = "bandit.sarif" }]'
    )
    result = sb.open_release("r.toml").slices["one"]
    systems = result.systems
    assert not result.selection.contamination
    assert systems["file"].runs == systems["run"].runs
    assert systems["file"].origin.explanation == systems["run"].origin.explanation
    assert (systems["file"].scores.mean["recall"], systems["file"].scores.mean["unmatched"]) == (
        0.5,
        1,
    )


@pytest.mark.parametrize("name", ["out.json", "scans", "said.jsonl"])
def test_only_recorded_answers_that_a_model_may_have_given_are_possibly_contaminated(name):
    found = {"findings": [{"path": "app/db.py", "line": 2, "cwe": 89}]}
    save("a.sarif", sarif()), save("out.json", found), save("scans/shop.sarif", sarif())
    save("said.jsonl", found | {"id": "shop0"})
    release = {"label": "r", "slices": ["one.jsonl"], "fixed_reference": True}
    release |= {"naive": {"name": "a", "predictions": "a.sarif"}}
    release |= {"methods": [{"name": "b", "predictions": name}]}
    why = sb.open_release(release).slices["one"].selection.contamination
    assert bool(why) == (name == "said.jsonl")
    assert sb.open_release(release | {"model": "m"}).slices["one"].selection.contamination


CWE = [{"type": "cwe", "value": "89"}]
FORMATS = [
    sarif("file:///builds/acme/shop/app/db.py"),
    {"findings": [{"path": "db.py", "line": 2, "cwe": 89}]},
    {
        "results": [
            {
                "check_id": "CWE-89",
                "path": "app/db.py",
                "start": {"line": 2},
                "extra": {"metadata": {"cwe": "CWE-89"}},
            }
        ]
    },
    {"vulnerabilities": [{"location": {"file": "app/db.py", "start_line": 2}, "identifiers": CWE}]},
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("document", FORMATS)
def test_every_format_is_an_answer(document):
    assert sb.score("one.jsonl", save("out.json", document)).recall == 0.5


def test_twins_at_commits_take_a_sarif_file_for_each(shas):
    about = {"repo": "acme/lab", "file": "app/db.py", "line": 2, "cwe": ["CWE-89"], "pair_id": "p"}
    rows = [row("v", commit_sha=shas[0], **about), row("s", "secure", commit_sha=shas[1], **about)]
    save(f"scans/{shas[0]}.sarif", sarif())
    save(f"scans/{shas[1]}.sarif", {"version": "2.1.0", "runs": [{"results": []}]})
    assert sb.score(rows, "scans").pair_correct == 1


def test_findings_under_an_id_stay_a_prediction():
    answer = {"id": "shop0", "findings": [{"path": "app/db.py", "line": 2}]}
    assert sb.score("one.jsonl", save("said.json", answer)).recall == 0.5  # with no CWE


def test_every_command_takes_files_and_a_cwe_map(cli):
    files = save("a.sarif", sarif(line=9, snippet=None)), save("b.sarif", sarif(rule="sql"))
    assert "NO CWE" in cli("score", "one.jsonl", files[1]).err
    Path("map.csv").write_text("rule,cwe\nsql,CWE-89\n")
    options = ("--cwe-map", "map.csv", "--json")
    assert cli("score", "one.jsonl", files[1], *options).value["recall"] == 0.5
    assert cli("compare", "one.jsonl", *files, *options).value["delta"]["recall"] == 0.5
    board = cli("leaderboard", "one.jsonl", *files, *options).value
    assert [each["name"] for each in board["systems"]] == ["b", "a"]
    planned = cli("power", "one.jsonl", *files, *options)
    assert planned.status == 0 and "NO CWE" not in planned.err


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "names", [("shop", "shop-admin"), ("x_Acme__Shop", "acme-shop_admin.v2"), ("shop1", "{:.7}")]
)
def test_a_folder_has_a_file_for_each_tree(names, shas):
    save(f"scans/{names[0]}.sarif", sarif())
    save(f"scans/{names[1].format(shas[1])}.json", {"findings": []})
    card = card_of("two.jsonl", "scans", by="group")
    assert (card["group.shop.recall"], card["group.shop-admin.recall"]) == (0.5, 0)
    assert card["n_missing_predictions"] == 0


def test_a_tree_with_no_file_or_a_failed_scan_is_unanswered(cli, shas):
    save("scans/results.sarif", sarif(revision=shas[1])), save("scans/blog.sarif", sarif())
    done = cli("score", "two.jsonl", "scans", "--json")
    assert (done.value["recall"], done.value["n_missing_predictions"]) == (0.25, 2)
    assert f"such as shop-{shas[0][:10]}.sarif" in done.err and "blog.sarif is skipped" in done.err
    failed = save("scans/shop.json", {"findings": [], "error": "no licence"})
    done = cli("score", "two.jsonl", "scans", "--json")
    assert done.value["n_missing_predictions"] == 2 and "no licence" in done.err
    assert "reports that it failed: 'no licence'" in cli("score", "one.jsonl", failed).err


def test_files_about_one_tree_are_repeats(cli):
    save("scans/shop-1.sarif", sarif()), save("scans/shop-2.json", {"findings": []})
    done = cli("compare", "one.jsonl", "scans/shop-2.json", "scans", "--json")
    assert done.value["delta"]["recall"] == 0.25 and "read as repeats" in done.err
    save("scans/shop-admin.sarif", sarif())
    assert "other trees have fewer repeats" in cli("score", "two.jsonl", "scans").err


def test_a_file_whose_tree_cannot_be_told_is_refused(cli, shas):
    assert "a file for each" in cli("score", "two.jsonl", save("a.sarif", sarif())).err
    write_jsonl(Path("later.jsonl"), [*flaws("shop", shas[0]), flaws("x", shas[1])[0]])
    Path("later.jsonl").write_text(Path("later.jsonl").read_text().replace("acme/x", "acme/shop"))
    assert "fits several trees" in cli("score", "later.jsonl", save("shop.sarif", sarif())).err
    bandits = save("b.json", {"results": [], "metrics": {}, "generated_at": ""})
    assert "-f sarif" in cli("score", "one.jsonl", bandits).err


@pytest.mark.parametrize(
    ("document", "sign"),
    [
        (sarif(revision="f" * 40), "its revisionId is 'ffff"),
        (sarif("app/new.py"), "files that the tree lacks (1, such as 'app/new.py')"),
        (sarif(line=40, snippet=None), "past the end of their files (1, such as 'app/db.py:40')"),
        (sarif(line=1), "snippets that differ from the code (1, such as 'app/db.py:1')"),
    ],
)
def test_a_file_of_another_commit_is_scored_and_said_to_be(cli, document, sign):
    done = cli("score", "one.jsonl", save("a.sarif", document), "--json")
    assert "a.sarif seems not to be a scan of acme/shop" in done.err and sign in done.err
    [said] = [each for each in done.value["explanation"] if "another commit" in each]
    assert "app/" not in said


def test_without_the_source_the_hash_is_still_compared(cli):
    shutil.rmtree(".sota_bench")
    done = cli("score", "one.jsonl", save("a.sarif", sarif(revision="f" * 40)), "--json")
    assert done.value["recall"] == 0.5 and "revisionId" in done.err


@pytest.mark.parametrize(
    "snippet", [QUERY + "\r\n", "execute('SELECT", f"1: def find(db, name):\n2: {QUERY}\n3: \n"]
)
def test_scanners_ways_to_quote_are_no_sign(snippet):
    scan = read_scan(json.dumps(sarif(snippet=snippet, revision="ABCDEF0")).encode(), None, "auto")
    assert not list(signs_of_another_commit(scan, "abcdef0123", FILES))
