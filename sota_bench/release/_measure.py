"""From a release file to its deltas."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sota_bench._files import StrPath
from sota_bench._toml import read_toml
from sota_bench.comparison import _corrected, _paired
from sota_bench.corpus import ledger, protocol, vault
from sota_bench.corpus.registry import EMBEDDED, Slice, find_slice, registered_slices
from sota_bench.formats import read_slice
from sota_bench.release import _history
from sota_bench.release._answers import about, called, content_fingerprint, recorded
from sota_bench.release._results import Answered, Release, Selection, SliceResult
from sota_bench.release._selection import select
from sota_bench.release._settings import ReleaseFile
from sota_bench.runs.systems import importing_from
from sota_bench.schema import BenchEntry
from sota_bench.scorer import _floor_scores, score_repeats


def _compared(selection: Selection, systems: dict[str, Answered]) -> SliceResult:
    metric = selection.slice.primary_metric(selection.rows)
    (_, naive), *methods = systems.items()
    comparisons = {name: _paired(naive.scores, each.scores, metric) for name, each in methods}
    return SliceResult(selection, metric, systems, _floor_scores(selection.rows), comparisons)


def _results(
    selections: list[Selection], settings: ReleaseFile, workspace: Path, call: bool
) -> Iterator[SliceResult]:
    # Whatever can be wrong with a file is found before the first call.
    on_file = {
        (selection.slice.name, system.name): recorded(system, selection, workspace)
        for selection in selections
        for system in settings.systems
        if system.predictions
    }
    with importing_from(workspace):
        fingerprints = {
            system.name: system.fingerprint(settings.model_name, workspace)
            for system in settings.systems
            if system.python
        }
        for selection in selections:
            systems = {}
            for system in settings.systems:
                if system.python:
                    fingerprint = fingerprints[system.name]
                    runs = called(system, fingerprint, selection, settings, workspace, call=call)
                else:
                    runs = on_file[selection.slice.name, system.name]
                    fingerprint = content_fingerprint(runs)
                scores = score_repeats(selection.rows, about(selection.rows, runs))
                systems[system.name] = Answered(runs, scores, fingerprint)
            yield _compared(selection, systems)


def _with_holm(results: dict[str, SliceResult], primary: tuple[str, str]) -> dict[str, SliceResult]:
    family = [each for result in results.values() for each in result.comparisons.values()]
    corrected = iter(_corrected(family, results[primary[0]].comparisons[primary[1]]))
    return {
        name: replace(
            result, comparisons={method: next(corrected) for method in result.comparisons}
        )
        for name, result in results.items()
    }


def _selected(found: Slice, settings: ReleaseFile, pins: _history.Pins) -> Selection:
    rows = read_slice(found.path)
    for breach in ledger.breaches(found, rows):
        raise ValueError(breach)
    return select(found, rows, settings, protocol.scored_unregistered(found, pins))


def refuse_leaks(workspace: Path, selections: Iterable[Selection], *reports: Path) -> None:
    rows = [row for selection in selections for row in selection.everything]
    if leaks := vault.leaks(workspace, rows, reports):
        raise ValueError("\n  ".join(["the embargo is broken, so nothing is released:", *leaks]))


def regraded(release: Release, name: str, rows: list[BenchEntry]) -> SliceResult:
    """The stored runs on another version of a slice, with no call."""
    found = release.slices[name].selection
    selection = select(found.slice, rows, release.settings, found.after_the_fact)
    with warnings.catch_warnings(action="ignore"):
        [result] = _results([selection], release.settings, release.workspace, call=False)
    return _with_holm(release.slices | {name: result}, release.primary)[name]


def open_release(
    file: StrPath | None = None, *, call: bool = True, workspace: StrPath | None = None
) -> Release:
    """Measure a release, without pinning or rendering it. With no file, the embedded default.

    Systems are called only for what their journals lack, and with `call=False` not at all.
    The workspace is the file's folder, or else the current one.
    """
    if file and not Path(file).exists() and Path.cwd().name == "notebooks":
        file = Path("..", file)  # JupyterLab starts a kernel in its notebook's folder
    workspace = Path(workspace or (Path(file).parent if file else "."))
    settings = read_toml(Path(file or EMBEDDED / "release.toml"), ReleaseFile)
    found = {given: find_slice(given, workspace) for given in settings.slices}
    if len({each.name for each in found.values()}) < len(settings.slices):
        raise ValueError(f"two slices have the same name (in {file})")
    earlier = protocol.stored_pins(workspace)
    selections = [_selected(each, settings, earlier) for each in found.values()]
    refuse_leaks(workspace, selections)
    results = {r.selection.slice.name: r for r in _results(selections, settings, workspace, call)}
    primary = (
        found[settings.primary.slice or settings.slices[0]].name,
        settings.primary.method or settings.methods[0].name,
    )
    results = _with_holm(results, primary)
    not_run = {
        name: "the release file does not list it"
        for name in registered_slices(workspace)
        if name not in results
    }
    pins = _history.pins_of(results, settings, primary, earlier)
    history = earlier | pins
    movements = _history.movements(pins, history, results, workspace)
    return Release(settings, workspace, results, primary, not_run, pins, history, movements)
