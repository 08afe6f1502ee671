"""A case's virtual environment. Each machine builds it once, in its own cache."""

import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from packaging.version import Version
from uv import find_uv_bin

from sota_bench.core.digests import digest
from sota_bench.formats.vul4py import Meta
from sota_bench.runs.commands import run_command
from sota_bench.storage.files import json_text, write_atomically
from sota_bench.storage.repositories import cache_folder
from sota_bench.storage.scratch import remove
from sota_bench.tasks.repair.trees import Tree, write

_VERSION = 1
_SECONDS = 3600
#: What finds tools, certificates and an index. No other variable is passed on.
_PASSED_ON = re.compile(
    r"""PATH|HOME|LANG|TMPDIR|CC|CXX|XDG_(CACHE|CONFIG|DATA)_HOME|PYENV_ROOT|(CARGO|RUSTUP)_HOME
    |CARGO_NET_OFFLINE|GIT_ALLOW_PROTOCOL
    |(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|PIP_CERT
    |(UV|PIP)_((DEFAULT_|EXTRA_|NO_)?INDEX\w*|FIND_LINKS|CACHE_DIR|CONFIG_FILE)
    |UV_(OFFLINE|NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT|EXCLUDE_NEWER|PYTHON_\w+)""",
    re.VERBOSE,
)
#: The tree has no .git from which a build could take its version.
_VERSION_SETTINGS = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("UV_DYNAMIC_VERSIONING_BYPASS", "POETRY_DYNAMIC_VERSIONING_BYPASS"),
)
#: An extension is compiled again for each patch to it, so compiling has to be quick.
QUICK_COMPILING = {"CFLAGS": "-O0", "CXXFLAGS": "-O0"}
#: No earlier day gives a usable file. uv builds nothing with a setuptools from before 40.8, and
#: atomicwrites, which pytest needed until 2019, was deleted and uploaded again.
_FIRST_DAYS = {"setuptools": "2019-02-05", "atomicwrites": "2022-07-09"}
_PIN = re.compile(r"^[\w.-]+==\S+$", re.MULTILINE)
_SURVEY = """import json, os, sys
names = [name for folder in sys.path if os.path.isdir(folder) for name in os.listdir(folder)]
names = {name.split(".")[0] for name in names + list(sys.builtin_module_names)}
print(json.dumps({"prefix": sys.base_prefix, "importable": sorted(names)}))"""


@dataclass(frozen=True)
class Environment:
    folder: Path
    #: Of the interpreter behind the virtual environment.
    prefix: str
    importable: list[str]
    packages: list[str]

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def tree(self) -> Path:
        """Where the editable install points. Each test run puts its own copy here."""
        return self.folder / "tree"

    @property
    def built(self) -> Path:
        """The vulnerable tree, with the files that installing it generated."""
        return self.folder / "built"


def has_older(pins: list[str], package: str, version: str) -> bool:
    found = dict(pin.split("==", 1) for pin in pins).get(package)
    return found is not None and Version(found) < Version(version)


class _Installer:
    """Runs the commands of one build, and keeps their log."""

    def __init__(self, folder: Path, meta: Meta) -> None:
        self._folder, self._meta, self.log = folder, meta, list[str]()
        passed = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        dated = {"UV_EXCLUDE_NEWER": f"{meta.fix_date}T23:59:59Z"} if meta.fix_date else {}
        self._variables = (passed | dated) | {
            "PATH": f"{folder}/venv/bin:{folder}/bin:{passed.get('PATH', os.defpath)}",
            "VIRTUAL_ENV": str(folder / "venv"),
            # uv's script for this needs Python 3.7.
            "UV_COMPILE_BYTECODE": str(int(not meta.python_version.startswith("3.6"))),
            "GIT_CEILING_DIRECTORIES": str(folder),
            "NO_COLOR": "1",
        }
        self._of_project = dict.fromkeys(_VERSION_SETTINGS, meta.project_version) | QUICK_COMPILING

    def run(self, line: str, inside: str = "", remedy: str = "", **variables: str) -> str:
        """uv starts outside the tree, where the project's own settings for it do not count."""
        variables = self._variables | variables
        done = run_command(line, cwd=self._folder / inside, env=variables, timeout=_SECONDS)
        self.log.append(f"$ {line}\n{done.output.decode(errors='replace')}{done.errors}")
        write_atomically(self._folder / "install.log", "\n".join(self.log))
        if done.status:
            remedy = remedy or (
                f"See {self._folder / 'install.log'}. The case's meta_overrides file can set "
                "python_version, fix_date, extras, requirements or install_cmds."
            )
            raise ValueError(f"`{line:.200}` failed with {done.exit_summary}\n{remedy}")
        return done.output.decode(errors="replace")

    def _uv_pip(self, arguments: str, **variables: str) -> str:
        for package, day in _FIRST_DAYS.items():
            if "" < self._meta.fix_date < day:
                arguments += f" --exclude-newer-package {package}={day}T23:59:59Z"
        return self.run(f"uv pip {arguments}", **variables)

    def install_requirements(self, tree: Tree) -> None:
        """The build tools are installed too, so that they are pinned and can compile patches."""
        is_package = "pyproject.toml" in tree or "setup.py" in tree
        if not (pins := self._meta.packages):
            project = [f"./tree[{','.join(self._meta.extras)}]".removesuffix("[]")] * is_package
            wanted = "\n".join([*project, *self._meta.requirements])
            write_atomically(self._folder / "requirements.in", wanted)
            line = "compile -q --no-sources --no-annotate --no-header requirements.in"
            pins = _PIN.findall(self._uv_pip(line, **self._of_project))
        write_atomically(self._folder / "constraints.txt", "\n".join(pins))
        self._uv_pip("install --no-deps -r constraints.txt")
        if "setup.py" in tree and has_older(pins, "setuptools", "64"):  # before PEP 660
            self.run("python setup.py develop --no-deps", "tree", **self._of_project)
        elif is_package:
            line = "install --no-deps --no-sources --no-build-isolation -e ./tree"
            self._uv_pip(line, **self._of_project)

    def build(self, tree: Tree) -> None:
        """Make the environment anew. ready.json comes last, and marks it as built."""
        folder, meta, python = self._folder, self._meta, self._meta.python_version
        remove(folder)
        write(tree, folder / "tree")
        (folder / "bin").mkdir()
        (folder / "bin" / "uv").symlink_to(find_uv_bin())
        seed = ["--seed"] * any(re.search(r"(?<!uv )\bpip3? ", line) for line in meta.install_cmds)
        # pyenv's own links lead only to the versions that are selected.
        pyenv = Path(os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv"), "versions")
        others = (str(each / "bin") for each in pyenv.glob("3.*") if each.name.startswith(python))
        self.run(
            shlex.join(["uv", "venv", "--no-project", *seed, f"-p={python}", "venv"]),
            remedy=f"Install Python {python} with uv, pyenv or conda, and put it on PATH.",
            PATH=":".join([str(folder / "bin"), *others, self._variables["PATH"]]),
        )
        if meta.requirements:
            self.install_requirements(tree)
        for line in meta.install_cmds:
            self.run(line, "tree", **self._of_project)
        packages = _PIN.findall(self.run("uv pip freeze"))
        if missing := sorted(set(meta.packages) - set(packages)):
            self.run(shlex.join(["uv", "pip", "install", "--no-deps", *missing]))
            packages = _PIN.findall(self.run("uv pip freeze"))
        found = json.loads(self.run(shlex.join(["python", "-I", "-c", _SURVEY])))
        (folder / "tree").rename(folder / "built")
        write_atomically(folder / "ready.json", json_text(found | {"packages": packages}))


def _home() -> Path:
    return cache_folder().resolve() / "environments"


def portable(text: str) -> str:
    """The text without the path of any environment, which differs between machines."""
    return re.sub(rf"{re.escape(str(_home()))}/\w+", "", text) if "/environments/" in text else text


def environment_for(tree: Tree, tree_digest: str, meta: Meta) -> Environment:
    """Building runs the project's own code, with the network and without a sandbox."""
    declared = {"fix_date", "project_version", "extras", "requirements"}
    given = meta.model_dump(include=declared, exclude_defaults=True).items()
    key = digest([_VERSION, tree_digest, meta.python_version, meta.install_cmds, *given])[:20]
    folder = _home() / key
    folder.parent.mkdir(parents=True, exist_ok=True)

    def ready() -> Environment | None:
        with suppress(FileNotFoundError):
            found = Environment(folder, **json.loads((folder / "ready.json").read_bytes()))
            if (found.venv / "bin/python").exists() and set(meta.packages) <= set(found.packages):
                return found
        return None

    with FileLock(folder.with_suffix(".lock")):
        if not ready():
            _Installer(folder, meta).build(tree)
        if not (environment := ready()):
            raise ValueError(f"{folder} lacks packages that meta.json lists; prepare it again")
    return environment
