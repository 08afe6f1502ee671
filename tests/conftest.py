import json
import os
import shutil
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings
from made import ROOT
from repairing import FIX, ID, make_cases
from serving import ModelServer

from sota_bench.cli import main
from sota_bench.tasks import repair

# As the command does: jsonschema would spend seconds on this optional checker of URLs.
sys.modules.setdefault("rfc3987_syntax", None)
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def vault(tmp_path_factory, monkeypatch):
    """Never the developer's own."""
    monkeypatch.setenv("SOTA_BENCH_VAULT", str(folder := tmp_path_factory.mktemp("vault")))
    return folder


@pytest.fixture(autouse=True)
def offline(tmp_path_factory, monkeypatch):
    """No test fetches from another machine, or uses the developer's cache or keys."""
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("SOTA_BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        value = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=status, out=out, err=err, value=value)

    return run


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("sota_bench.runs.models.client._FIRST_WAIT", 0.01)
    with ModelServer() as started:
        yield started


@pytest.fixture(scope="session")
def outside_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside studies' files are not in ../shared/data")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def _prepared(tmp_path_factory):
    if not shutil.which("bwrap"):
        pytest.skip("no bubblewrap on PATH")
    folder = tmp_path_factory.mktemp("prepared")
    table = make_cases(folder, {ID: FIX, "second": FIX | {"NEWS": "Mended.\n"}})
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv("SOTA_BENCH_CACHE", str(folder / "cache"))
        for step, first in ((repair.prepare, [table]), (repair.check, [])):
            assert step(*first, folder / "workspaces", jobs=2) == {ID: None, "second": None}
    return folder


@pytest.fixture
def prepared(_prepared, tmp_path, monkeypatch, offline):
    """Two checked repair cases in workspaces/."""
    monkeypatch.setenv("SOTA_BENCH_CACHE", str(_prepared / "cache"))
    shutil.copytree(_prepared / "workspaces", tmp_path / "workspaces")
    return _prepared
