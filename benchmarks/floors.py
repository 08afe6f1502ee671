"""The recall of an audit slice's floors, as the docs publish it.

Run: python benchmarks/floors.py SLICE [--split NAME] [--cutoff DATE] [--cap N]

Name your clones with --repo OWNER/NAME=PATH. A tree that is in no clone is fetched into the cache.
"""

import argparse
import datetime

from sota_bench import load_slice
from sota_bench.core.task import Context
from sota_bench.core.units import scored_rows
from sota_bench.grading import Grader
from sota_bench.provenance import filter_by_evidence_cutoff
from sota_bench.storage.repositories import Repositories


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slice")
    parser.add_argument("--split")
    parser.add_argument("--cutoff", type=datetime.date.fromisoformat)
    parser.add_argument("--cap", type=int)
    parser.add_argument("--repo", action="append", default=[])
    given = parser.parse_args()
    key, clones = load_slice(given.slice), Repositories.from_flags(given.repo)
    task = key.task.registered({**key.file.settings, "cap": given.cap}) if given.cap else key.task
    rows = scored_rows(key.of_split(given.split))
    if given.cutoff:
        rows = list(filter_by_evidence_cutoff(rows, given.cutoff).eligible)
    for repo, commit in {(row.repo, row.commit_sha) for row in rows if not row.source}:
        clones.holding(repo, commit)
    print(f"{sum(row.ground_truth == 'vuln' for row in rows)} flaws")
    for name, scores in Grader(rows, task).floors(Context(sources=clones), key).items():
        pairs = scores.mean["pair_correct"]
        both = "" if pairs is None else f", both twins right {pairs:.1%}"
        print(f"{name}: recall {scores.mean['recall']:.1%}{both}")


if __name__ == "__main__":
    main()
