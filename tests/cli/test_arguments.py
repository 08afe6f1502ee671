import inspect
import re
import subprocess
import sys
from typing import get_args

import pytest

import sota_bench
from sota_bench.cli import options, power
from sota_bench.formats.scanner_output import FORMATS
from sota_bench.measure.plan import ASSUMED, DEFAULT_DELTA, DEFAULT_POWER
from sota_bench.slices.halves import HALVES


def test_help_loads_no_numerical_library():
    code = "import sys; from sota_bench.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sota_bench.cli.scores" in loaded
    assert not {"numpy", "pandas", "scipy", "rich"} & set(loaded)


def test_help_and_version_exit_0(cli):
    assert cli("--version").out == f"{sota_bench.__version__}\n"
    done = cli("repair", "generate", "-h")
    assert (done.status, done.err) == (0, "") and "--hosts HOST[:PORT]..." in done.out


def test_choices_and_defaults_are_those_of_the_functions(cli):
    assert get_args(get_args(options.ScannerFormat)[0]) == FORMATS
    assert f"<{'|'.join(map(str, HALVES))}>" in cli("emit", "--help").out
    assert sota_bench.VERTICALS.issubset(re.findall(r"\w+", cli("import", "--help").out))
    given = inspect.signature(power.power).parameters
    assert (given["delta"].default, given["power"].default) == (DEFAULT_DELTA, DEFAULT_POWER)
    for name in ("discordance", "correlation"):
        assert f"or {getattr(ASSUMED, name)}." in get_args(given[name].annotation)[1].help


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Missing command"),
        ("repair", "Missing command"),
        ("[/red]", "No such command '[/red]'"),
        ("emit authz_v1 --half [bold]3", "'[bold]3'"),
        ("emit authz_v1 --splitt test", "--split"),
        ("gate authz_v1 a.csv --junit --by-interval", "'--junit' requires an argument"),
        ("repair check --jobs 0", "1 or more"),
        ("promote a b --url u --date 2026", "YYYY-MM-DD"),
        ("import nothing .", "primevul, primevul-runs"),
        ("import owasp . --filter a", "owasp takes no --filter"),
    ],
)
def test_a_usage_error_exits_1_and_quotes_what_was_typed(cli, arguments, message):
    done = cli(*arguments.split())
    assert (done.status, done.out) == (1, "")
    assert done.err.startswith("error: ") and message in done.err


def test_an_option_takes_several_values(cli, monkeypatch):
    def check(workspace, only, **_):
        return dict.fromkeys(only)

    monkeypatch.setattr("sota_bench.tasks.repair.check", check)
    done = cli("repair", "check", "--only", "a", "b", "--jobs", 1, "--only", "c", "--json")
    assert done.value["checked"] == ["a", "b", "c"]
