"""Where a workspace keeps its imported slices, journals and graded runs."""

import os
import re
from pathlib import Path

from platformdirs import user_data_path

from sota_bench.core.digests import slug
from sota_bench.storage.files import add_to_gitignore
from sota_bench.storage.repositories import cache_folder

_PACKAGE = Path(__file__).parent.parent
#: Holds datasets/, notebooks/ and baselines/: inside the wheel, or the checkout itself.
EMBEDDED = _PACKAGE / "embedded" if (_PACKAGE / "embedded").is_dir() else _PACKAGE.parent
#: Within a workspace: the settings and rows of releases that were given as no file.
GIVEN_RELEASES = Path("runs", "releases")


def imported_file(workspace: Path, slice_name: str) -> Path:
    return workspace / "datasets" / "imported" / f"{slice_name}.jsonl"


def slice_folder(workspace: Path, slice_name: str) -> Path:
    return workspace / "runs" / slug(slice_name)


def system_folder(workspace: Path, slice_name: str, system: str) -> Path:
    return slice_folder(workspace, slice_name) / slug(system)


def run_file(folder: Path, fingerprint: str, repeat: int) -> Path:
    return folder / fingerprint / f"run-{repeat}.jsonl"


def run_numbers(folder: Path, fingerprint: str) -> list[int]:
    """The repeats that `run_file` has given a file to."""
    names = (
        re.fullmatch(r"run-(\d+)", each.stem) for each in folder.glob(f"{fingerprint}/*.jsonl")
    )
    return sorted(int(each[1]) for each in names if each)


def outputs_file(folder: Path, fingerprint: str) -> Path:
    return folder / f".outputs-{fingerprint}.json"


def adoption_file(folder: Path, fingerprint: str) -> Path:
    """The file that says which of today's fingerprints a run from earlier is used for."""
    return folder / f".adopted-{fingerprint}"


def graded_file(workspace: Path, name: str) -> Path:
    return workspace / "runs" / "graded" / f"{slug(name)}.jsonl"


def generation_journal(folder: Path, fingerprint: str) -> Path:
    return folder / f"generation-{fingerprint}.jsonl"


def evaluation_journal(folder: Path) -> Path:
    return folder / "evaluations.jsonl"


def bounds_journal(runs: Path) -> Path:
    return runs / "ceiling-and-floor.jsonl"


def check_journal(cases: Path) -> Path:
    return cases / "checks.jsonl"


def transcripts_folder(journal: Path) -> Path:
    return journal.with_suffix(".transcripts")


def ignore_runs(workspace: Path) -> None:
    """Keep runs/ out of git, except graded/, which a gate needs. It has no audit's findings."""
    add_to_gitignore(workspace / "runs", "*", "!/graded/", "!/graded/*.jsonl")


def ignore_journal(journal: Path) -> None:
    """Keep it and its transcripts out of git, since findings may be undisclosed flaws."""
    # A `run_file` lies in runs/scan/FINGERPRINT/ or runs/SLICE/SYSTEM/FINGERPRINT/.
    runs = [folder for folder in journal.absolute().parents[2:4] if folder.name == "runs"]
    if runs and journal.match("run-*.jsonl"):
        ignore_runs(runs[0].parent)
    else:  # repair's journals are in the folder of the user's cases and patches
        add_to_gitignore(
            journal.parent, f"/{journal.name}", f"/{transcripts_folder(journal).name}/"
        )


def vault_folder() -> Path:
    chosen = os.environ.get("SOTA_BENCH_VAULT")
    return Path(chosen or user_data_path("sota_bench") / "vault").expanduser().resolve()


def private_folders(workspace: Path) -> list[Path]:
    """Those that hold keys, fixes, hidden tests or other systems' answers."""
    own = (workspace / name for name in ("runs", "results", "reports", "test_overrides"))
    return [EMBEDDED / "datasets", cache_folder(), vault_folder(), *own]
