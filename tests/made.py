"""Small slices and answers for tests."""

import json
import random
from pathlib import Path

from sota_bench import Prediction, validate_entry
from sota_bench.api.measuring import Study
from sota_bench.api.scorecard import scorecard
from sota_bench.core.records import row_record
from sota_bench.core.rows import with_row_ids
from sota_bench.core.task import Context
from sota_bench.formats.predictions import graded_runs
from sota_bench.replies.predictions import prediction_record
from sota_bench.storage.git import git

ROOT = Path(__file__).parent.parent
FROZEN = ROOT / "tests" / "frozen"


def fields(name, truth="vuln", **others):
    return {
        "finding_id": name,
        "vertical": "authz",
        "repo": "example/app",
        "commit_sha": "",
        "file": f"{name}.py",
        "line": 1,
        "ground_truth": truth,
        "variant": "",
        "owasp_labels": [],
        "cwe": ["CWE-862"],
        "fp_killer": "THE ANSWER KEY",
        "expected_cvss_band": None,
        "expected_cvss_vector": None,
        "realized_outcome": "",
        "public_url": None,
        "notes": "",
    } | others


def row(name, truth="vuln", **others):
    return validate_entry(fields(name, truth, **others))


def singles(positives, negatives):
    return [row(f"v{n}") for n in range(positives)] + [
        row(f"s{n}", "secure") for n in range(negatives)
    ]


def twins(pairs, groups=None, start=0, **others):
    return [
        row(f"{truth[0]}{n}", truth, pair_id=f"p{n}", group=groups and f"g{n % groups}", **others)
        for n in range(start, start + pairs)
        for truth in ("vuln", "secure")
    ]


def sourced(pairs, **others):
    """Twins that differ in one check."""
    return [
        row(
            f"{truth[0]}{n}",
            truth,
            pair_id=f"p{n}",
            file="app.py",
            source={"app.py": f"def tool_{n}(user):\n{check}    return secrets\n"},
            **others,
        )
        for n in range(pairs)
        for truth, check in (("vuln", ""), ("secure", "    check(user)\n"))
    ]


def run_cell(source, names=None):
    """Run the source as IPython would, and give the notebook's names."""
    from IPython.core.compilerop import CachingCompiler

    names = {"__name__": "__main__"} if names is None else names
    exec(compile(source, CachingCompiler().cache(source), "exec"), names)
    return names


def said(name, label, severity=None, band=None, score=None):
    return Prediction(name, label, severity, band, score)


def always(rows, label):
    return [said(each.finding_id, label) for each in rows]


def right_on(rows, pairs):
    """Right on the twins with these numbers, and flagging everything else."""
    return [
        said(each.finding_id, each.ground_truth if int(each.finding_id[1:]) in pairs else "vuln")
        for each in rows
    ]


def noisy(rows, skill, seed):
    rng = random.Random(seed)
    scores = [
        round(min(1, max(0, rng.gauss(0.5 + skill * (2 * (r.ground_truth == "vuln") - 1), 0.2))), 1)
        for r in rows
    ]
    return [
        said(r.finding_id, "vuln" if s > 0.5 else "secure", rng.randrange(101) / 10, score=s)
        for r, s in zip(rows, scores, strict=True)
    ]


def write_jsonl(path, records):
    as_json = {"BenchEntry": row_record, "Prediction": prediction_record, "dict": dict}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(as_json[type(r).__name__](r)) + "\n" for r in records))
    return path


def release_file(folder, rows, naive, method, label="first", settings="", method_name="method"):
    """A workspace with one slice and two recorded systems."""
    write_jsonl(folder / "mine.jsonl", rows)
    write_jsonl(folder / "naive.jsonl", naive)
    write_jsonl(folder / "method.jsonl", method)
    file = folder / "release.toml"
    file.write_text(
        f'label = {json.dumps(label)}\nslices = ["mine.jsonl"]\n{settings}\n'
        '[naive]\nname = "naive"\npredictions = "naive.jsonl"\n'
        f'[[methods]]\nname = {json.dumps(method_name)}\npredictions = "method.jsonl"\n'
    )
    return file


def commit(folder, files, message="change"):
    """Commit these files to the repository at `folder`, made if need be. None deletes a file."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    git(folder, *author, "commit", "--quiet", "--allow-empty", "--no-gpg-sign", "-m", message)
    return git(folder, "rev-parse", "HEAD").decode().strip()


def handler(name, check=False):
    """A function of a small shop. Without the check, it is flawed."""
    guard = f"    require_owner(user, {name})\n" * check
    return (
        f"def show_{name}(user, key):\n    {name} = load('{name}', key)\n{guard}    return {name}\n"
    )


def handlers(*names, fixed=()):
    return "\n\n".join(handler(name, name in fixed) for name in names)


def shop(folder, names=("order", "invoice", "cart"), fixes=2):
    """A clone whose first handlers were fixed in turn, under CVE-2099-1001 and so on."""
    commits = [commit(folder, {"views.py": handlers(*names)})]
    for n in range(1, fixes + 1):
        files = {"views.py": handlers(*names, fixed=names[:n]), "tests/test_views.py": f"n = {n}\n"}
        commits.append(commit(folder, files, f"Check the {names[n - 1]}'s owner (CVE-2099-100{n})"))
    return commits


def read_runs(source, rows):
    """The predictions of each repeat in a file or a folder."""
    return list(map(with_row_ids, graded_runs(source, rows, Context())))


def card_of(dataset, predictions, split=None, by="family"):
    """What `sota-bench score --json` prints."""
    return scorecard(Study(dataset, split), predictions, by)[0]
