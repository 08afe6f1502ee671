"""How often `import history` suggests a CWE for a checked row, and how often that one is right.

Run: python benchmarks/history_classes.py OWNER/NAME=CLONE ...

The importer is given the id and the fixes of each row of authz_history_v1, but not its CWE.
docs/history.md explains the columns.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sota_bench.core.cwe import any_related
from sota_bench.core.flaw_classes import flaw_class
from sota_bench.formats import read_slice
from sota_bench.formats.history import import_history
from sota_bench.storage.repositories import Repositories


def judged(repo: str, clone: Path) -> Iterator[dict[str, object]]:
    checked = {row.finding_id: row for row in read_slice("authz_history_v1") if row.repo == repo}
    fixes = [(name, " ".join(row.fix_commits or ())) for name, row in checked.items()]
    with TemporaryDirectory() as workspace:
        table, commit = Path(workspace, "fixes.csv"), next(iter(checked.values())).commit_sha
        pd.DataFrame(fixes, columns=["id", "fix_commit"]).to_csv(table, index=False)
        found = import_history(clone, repo, workspace, table=table, commit=commit, vertical="other")
    for draft in found.rows:
        if row := checked.get(draft.finding_id):
            cwes = (draft.extra or {}).get("suggested_cwe", [])
            yield {
                "Repository": repo,
                "Drafts": 1,
                "With a suggestion": bool(cwes),
                "Of the class": any(map(flaw_class(row.vertical).holds, cwes)),
                "Related": any_related(cwes, row.cwe),
                "The same": not set(cwes).isdisjoint(row.cwe),
            }


def main() -> None:
    clones = Repositories.from_flags(sys.argv[1:]).mapped
    drafts = pd.DataFrame(each for clone in clones.items() for each in judged(*clone))
    counts = drafts.groupby("Repository").sum()
    counts.loc["All"] = counts.sum()
    print(counts.to_string())


if __name__ == "__main__":
    main()
