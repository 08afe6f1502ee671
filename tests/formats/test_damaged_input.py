"""Every reader gives a result or a ValueError, whatever has happened to its file."""

import io
import json
import os
import random
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from made import FROZEN, ROOT, card_of, commit, twins, write_jsonl
from openpyxl import Workbook
from repairing import PROJECT, TRUE_FIX

from sota_bench import load_dataset
from sota_bench.corpus.protocol import validate
from sota_bench.exchange import emit
from sota_bench.formats import read_slice
from sota_bench.formats.cwe_map import read_cwe_map
from sota_bench.formats.fixes import import_fixes
from sota_bench.formats.history import import_history
from sota_bench.formats.owasp import import_owasp
from sota_bench.formats.primevul import import_primevul
from sota_bench.formats.primevul_runs import import_primevul_runs
from sota_bench.formats.proofdrift import import_proofdrift
from sota_bench.formats.realvuln import import_realvuln
from sota_bench.formats.vul4py import import_vul4py
from sota_bench.gate import gate
from sota_bench.release import open_release
from sota_bench.review import Review, Reviewer, import_sheet
from sota_bench.storage.repositories import Repositories
from sota_bench.tasks.repair import load_cases
from sota_bench.tasks.repair.patches import changes_of, read_patch
from sota_bench.tasks.repair.trees import File
from sota_bench.tasks.scan import validate_cases

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", 40))
TOKEN = re.compile(rb'"(?:[^"\\\n]|\\.)*"|\{[^{}]*\}|\[[^\[\]]*\]|[\w.+-]+')
ODD = [
    *(b"", b"null", b"true", b"-1", b"0", b"1e999", b"NaN", b"0.5", b"9" * 5000, b"[]", b"{}"),
    *(b'""', b'"x"', b'"\\ud800"', b'"\\u0000"', b'"../x"', b"[null]", b'{"a": 1}', b"[[1]]"),
    *(b"\xff", b"\0", b"\n", b'"', b",", b"[" * 2000, b"[" * 400 + b"]" * 400, "²".encode()),
]
ANSWER = {"flagged": True, "score": 0.5, "severity": "high", "evidence": ["a"], "counted": [1, 0]}
ANSWER["findings"] = [{"path": "a.py", "line": 1, "cwes": ["CWE-1"]}]
FUNCTION = {"func": "f() {}", "project": "p", "commit_id": "c", "cwe": ["CWE-1"], "cve": "CVE-1"}
FINDING = {"cwes": ["CWE-1"]}
PAIR = {"commit_id": "c", "project": "p", "vuln_sha256": "a", "benign_sha256": "b"}
PAIR |= {"num_vuln_findings": 1, "num_benign_findings": 0, "num_findings": 1, "num_correct": 1}
PAIR |= {"vuln_only": [FINDING], "benign_only": [], "shared": []}
PAIR["judgments"] = [{"finding": FINDING, "verdict": "CORRECT"}]
LABEL = {"id": "a", "is_vulnerable": True, "file": "a.py", "acceptable_cwes": ["CWE-1"]}
RESULT = {"path": "a.py", "start": {"line": 1}, "extra": {"metadata": {"cwe": ["CWE-1"]}}}
OSV = {"id": "A-1", "aliases": ["CVE-2099-1001"], "published": "2026-01-01T00:00:00Z"}
OSV["affected"] = [{"ranges": [{"type": "GIT", "repo": "/a/b", "events": [{"fixed": "abcdef1"}]}]}]
OSV["severity"] = [{"type": "CVSS_V2", "score": "AV:N/AC:L/Au:N/C:P/I:P/A:P"}]
OSV |= {"summary": "s", "database_specific": {"cwe_ids": ["CWE-862"]}}
FILES = {
    "labels.csv": "id,label,pair,line,cwe,evidence_date\nv0,vuln,p,1,CWE-1,2026-01-01\ns0,safe,p\n",
    "labels.json": {"rows": [{"id": 1, "label": 1, "cwe": ["CWE-1"], "line": 2, "group": "g"}]},
    "said.json": [{"finding_id": "v0", **ANSWER}, {"target_id": "s0", "error": "none"}],
    "said.csv": "id,flagged,predicted_cvss_vector\nv0,yes,AV:N/AC:L/Au:N/C:P/I:P/A:P\n",
    "limits.toml": "format_version = 1\n[thresholds]\nmax_fpr = 0.5\nmin_f1 = 0\n",
    "limits.json": {"thresholds": {"max_fpr": 0.5}},
    "rules.csv": "rule,cwe\nS608,CWE-89\n",
    "vul4py.csv": "vuln_id,repo_url,fix_commit\nCVE-0000-1,a/b,abcdef123\n",
    "patch.diff": TRUE_FIX,
    "pv/paired.jsonl": "\n".join(
        json.dumps(FUNCTION | {"idx": n, "target": 1 - n}) for n in (0, 1)
    ),
    "pv/model.txt": "0\t1\t0.9\n1\t0\t0.2\n",
    "pr/data/experiments/plain/runs/1/diffed.json": [PAIR],
    "pr/data/experiments/plain/runs/1/judged.json": [PAIR],
    "rv/ground-truth/app/ground-truth.json": {
        "findings": [LABEL | {"location": {"start_line": 1}}]
    },
    "rv/scan-results/app/tool/results.json": {"results": [RESULT]},
    "ow/expectedresults-1.csv": "# test, category, real, cwe\nBenchmarkTest00001,sqli,true,89\n",
    "ow/results/tool.json": {"findings": [{"path": "BenchmarkTest00001.java", "cweIds": [89]}]},
}
TREE = {name: File(text.encode()) for name, text in PROJECT.items()}


def refuse(problem):
    raise ValueError(problem)


#: By the files that it reads.
READERS = {
    "rows.jsonl": lambda: (load_dataset("rows.jsonl"), validate("rows.jsonl")),
    "labels.csv": lambda: validate("labels.csv"),
    "labels.json": lambda: validate("labels.json"),
    "labels.xlsx": lambda: read_slice("labels.xlsx"),
    "said.*": lambda: [card_of("rows.jsonl", name) for name in ("said.json", "said.csv")],
    "limits.*": lambda: [gate("rows.jsonl", "said.csv", f"limits.{x}") for x in ("toml", "json")],
    "rules.csv": lambda: read_cwe_map("rules.csv"),
    "patch.diff": lambda: changes_of(read_patch(Path("patch.diff")), TREE),
    "vul4py.csv": lambda: import_vul4py("vul4py.csv", "out"),
    "fixes.csv": lambda: import_fixes("fixes.csv", Repositories({"a/b": Path("clone")}), "out"),
    "history.csv": lambda: import_history("clone", "a/b", "out", table="history.csv"),
    "osv/*": lambda: import_history("clone", "a/b", "out", osv="osv"),
    "pv/*": lambda: import_primevul("pv/paired.jsonl", "out", predictions=["pv/model.txt"]),
    "pr/**/*.json": lambda: import_primevul_runs("pr", "out"),
    "rv/**/*.json": lambda: import_realvuln("rv", "out"),
    "ow/**/*.*": lambda: import_owasp("ow", "out"),
    "pd/**/*.json": lambda: import_proofdrift("pd", "out"),
    "scan/**/[cm]*.json": lambda: [refuse(each) for each in validate_cases("scan").problems],
    "two/workspaces/*/*.json": lambda: load_cases("two/workspaces"),
    "two/.sota_bench/*.json": lambda: emit("drift", workspace="two"),
    "two/datasets/drift*": lambda: (validate("drift", "two"), emit("drift", workspace="two")),
    "two/runs/drift/*/*/*.jsonl": lambda: open_release("two/release.toml", call=False),
    "two/release.toml": lambda: open_release("two/release.toml", call=False),
    "one/baselines/*/*": lambda: open_release("one/next.toml", call=False),
    "one/runs/graded/*": lambda: open_release("one/next.toml", call=False),
    "one/reviews/*/*": lambda: Review("tiny", "one").pending(),
    "one/sheet.csv": lambda: import_sheet(Review("tiny", "one"), "one/sheet.csv", Reviewer("r")),
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    copies = {"one": FROZEN / "workspace-1", "two": FROZEN / "workspace-2"}
    copies |= {"scan": FROZEN / "scan-1", "pd": ROOT / "tests" / "samples" / "proofdrift"}
    for name, source in copies.items():
        shutil.copytree(source, folder / name)
    shutil.rmtree(folder / "one" / "vault")
    fix = [commit(folder / "clone", {"a.py": text}) for text in ("1\n", "2\n")][-1]
    release, sheet = ((folder / "one" / name).read_text() for name in ("release.toml", "sheet.csv"))
    made = {
        "fixes.csv": f"fix_commit,cwe,file,id\n{fix},CWE-1,a.py,first\n",
        "history.csv": "id,fix_commit,cwe,file,evidence_date,aliases\n"
        f"first,{fix},CWE-862,a.py,2026-01-01,CVE-2099-1001\n",
        "osv/first.json": OSV | {"references": [{"type": "FIX", "url": f"/a/b/commit/{fix}"}]},
        "one/next.toml": release.replace('label = "sample"', 'label = "next"\nmodel = "sample"'),
        "one/sheet.csv": sheet.replace(",,,,,,", ",oos,,,,,"),
    }
    for name, content in (FILES | made).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    write_jsonl(folder / "rows.jsonl", twins(1, expected_findings=["a"], source={"v0.py": "1"}))
    workbook = Workbook()
    for row in (["id", "label", "line"], [1, "vuln", 3]):
        workbook.active.append(row)
    workbook.save(folder / "labels.xlsx")
    return folder


def damaged(data, rng):
    if data.startswith(b"PK") and rng.random() < 0.7:
        with (
            zipfile.ZipFile(io.BytesIO(data)) as old,
            zipfile.ZipFile(new := io.BytesIO(), "w") as archive,
        ):
            victim = rng.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 9])
            for name in old.namelist():
                archive.writestr(
                    name, damaged(old.read(name), rng) if name == victim else old.read(name)
                )
        return new.getvalue()
    start = rng.randrange(len(data))
    end = start + rng.choice((0, 1, 20, len(data)))
    if rng.random() < 0.8 and (token := TOKEN.search(data, start)):
        tokens = list(TOKEN.finditer(data, rng.choice((0, token.start()))))
        start, end = rng.choice(tokens).span()
    return data[:start] + rng.choice(ODD) + data[end:]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pattern", READERS)
@pytest.mark.slow
def test_damaged_files_are_read_or_refused(sound, monkeypatch, pattern):
    monkeypatch.chdir(sound)
    rng, files = random.Random(pattern), sorted(filter(Path.is_file, Path().glob(pattern)))
    shutil.rmtree("out", ignore_errors=True)
    READERS[pattern]()
    refusals = []
    for _ in range(ROUNDS):
        shutil.rmtree("out", ignore_errors=True)
        data = (file := rng.choice(files)).read_bytes()
        file.write_bytes(now := damaged(data, rng))
        try:
            READERS[pattern]()
        except (ValueError, OSError) as error:
            refusals.append(str(error))
        except Exception as error:
            raise AssertionError(f"{file} held {now!r:.3000}") from error
        finally:
            file.write_bytes(data)
    assert refusals and all(refusals)


@pytest.mark.parametrize(
    ("command", "name", "limit"),
    [
        ("validate {}", "a.jsonl", "2,048 MiB"),
        ("score decode_v1 {}", "a.csv", "2,048 MiB"),
        ("release {}", "a.toml", "64 MiB"),
        ("findings {}", "a.sarif", "512 MiB"),
    ],
)
def test_a_file_past_its_limit_is_refused_unread(cli, command, name, limit):
    with open(name, "wb") as file:
        file.truncate(3 << 30)
    done = cli(*command.format(name).split())
    assert (done.status, limit in done.err) == (1, True)
