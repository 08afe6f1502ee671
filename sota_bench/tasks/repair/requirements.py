"""What a project's own files say about its Python, its build tools and its tests' requirements."""

import configparser
import datetime
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from sota_bench.tasks.repair.trees import Tree

#: Python 3.9 came out in October 2020, and one has followed each October.
_PYTHONS = {6: datetime.date(2016, 12, 23), 7: datetime.date(2018, 6, 27)} | {
    minor: datetime.date(2011 + minor, 10, 15) for minor in range(8, 30)
}
#: Until a Python is this old, many packages have no wheel for it.
_MATURE = datetime.timedelta(days=365)
#: Classifiers that name only Pythons older than this have not been kept up.
_LIFE = datetime.timedelta(days=5 * 365)
_FOR_TESTS, _FOR_DEVELOPERS = r"test(?:s|ing)?", r"dev|develop|development|ci"
#: Linters, type stubs, and what builds documents or releases. They are large, and often conflict.
_TOOLS = re.compile(
    r"""(sphinx|myst|mkdocs|furo|flake8|pylint|mypy|types-|tox|nox|ipython|jupyter|codecov).*
    |.*-stubs|black|ruff|isort|pyright|bandit|safety|pre-commit|twine|towncrier|coveralls|yapf
    |pip-tools|notebook|deptry""",
    re.VERBOSE | re.IGNORECASE,
)
#: The plugins without which pytest refuses a project's `addopts`.
_PLUGINS = {
    "--cov": "pytest-cov",
    "-n|--numprocesses|--dist": "pytest-xdist",
    "--timeout": "pytest-timeout",
    "--reruns": "pytest-rerunfailures",
    "--disable-socket": "pytest-socket",
    "--asyncio-mode": "pytest-asyncio",
    "--benchmark": "pytest-benchmark",
}


def _text(tree: Tree, name: str) -> str:
    return tree[name].data.decode(errors="replace") if name in tree else ""


def _table(tree: Tree, *keys: str) -> Any:
    """A value of pyproject.toml, or an empty table."""
    found: Any = {}
    with suppress(tomllib.TOMLDecodeError):
        found = tomllib.loads(_text(tree, "pyproject.toml"))
    for key in keys:
        found = found.get(key, {}) if isinstance(found, dict) else {}
    return found


def _section(tree: Tree, name: str, section: str) -> dict[str, list[str]]:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(_text(tree, name))
    values = parser[section] if parser.has_section(section) else dict[str, str]()
    return {key: value.strip().splitlines() for key, value in values.items()}


def python_for(tree: Tree, date: datetime.date) -> str:
    """The newest Python that was a year old on that date, and that the project says it runs on."""
    said = "\n".join(_text(tree, name) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    allowed = list(_PYTHONS)
    if stated := re.search(r"(?:requires-python|python_requires)\s*=\s*['\"]?([^'\"\n]+)", said):
        with suppress(InvalidSpecifier):
            wanted = SpecifierSet(stated[1])
            allowed = [minor for minor in allowed if f"3.{minor}.99" in wanted] or allowed
    listed = [int(minor) for minor in re.findall(r"Python :: 3\.(\d+)", said)]
    newest = max((m for m in allowed if m in listed and date < _PYTHONS[m] + _LIFE), default=99)
    mature = [minor for minor in allowed if _PYTHONS[minor] + _MATURE <= date and minor <= newest]
    return f"3.{max(mature, default=allowed[0])}"


def build_tools(tree: Tree) -> list[str]:
    """The declared tools, those that tests assume, and those that backends ask for later."""
    declared = list(_table(tree, "build-system", "requires"))
    declared += _section(tree, "setup.cfg", "options").get("setup_requires", [])
    for listed in re.findall(r"setup_requires\s*=\s*\[(.*?)\]", _text(tree, "setup.py"), re.DOTALL):
        declared += re.findall(r"['\"]([\w.-]+)[^'\"]*['\"]", listed)
    editables = any(re.match("hatchling|pdm", each) for each in declared)
    return list(
        _parsed(tree, ["pip", "setuptools", "wheel", *declared, *["editables"] * editables])
    )


def _parsed(tree: Tree, lines: Iterable[str], within: tuple[str, ...] = ()) -> Iterator[str]:
    """The requirements among a requirements file's lines, each without any URL."""
    for line in lines:
        line = re.sub(r"(^|\s)(#|--hash|\\$).*|\{toxinidir\}/", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(\S+)", line):
            folder = posixpath.dirname(within[-1]) if within else ""
            if (name := posixpath.normpath(posixpath.join(folder, included[1]))) not in within:
                yield from _parsed(tree, _text(tree, name).splitlines(), (*within, name))
        elif own := re.fullmatch(r"(?:-e\s*)?\.\[(.*)\]", line):
            yield from (f".[{extra.strip()}]" for extra in own[1].split(","))
        else:
            with suppress(InvalidRequirement):  # options, and tox's lines for other environments
                requirement = Requirement(line)
                requirement.url = None
                yield str(requirement)


def _group(tree: Tree, name: str, within: tuple[str, ...] = ()) -> Iterator[str]:
    for entry in _table(tree, "dependency-groups", name) if name not in within else ():
        if isinstance(entry, str):
            yield entry
        else:
            yield from _group(tree, entry.get("include-group", ""), (*within, name))


def _declared(tree: Tree, purpose: str) -> Iterator[str]:
    """Lines of a requirements file, from each place where projects list what a purpose needs."""
    named = re.compile(purpose).fullmatch
    extras = _table(tree, "project", "optional-dependencies")
    extras |= _section(tree, "setup.cfg", "options.extras_require")
    yield from (line for name in filter(named, extras) for line in extras[name])
    if "extras_require" in (script := _text(tree, "setup.py")):
        yield from (
            f".[{name}]" for name in re.findall(rf"\b({purpose})(?:['\"]\]?)?\s*[:=]", script)
        )
    for name in filter(named, _table(tree, "dependency-groups")):
        yield from _group(tree, name)
    for name in filter(named, _table(tree, "tool", "poetry", "group")):
        yield from _table(tree, "tool", "poetry", "group", name, "dependencies")
    for name in filter(named, _table(tree, "tool", "hatch", "envs")):
        yield from _table(tree, "tool", "hatch", "envs", name, "dependencies")
    for name in filter(named, _table(tree, "tool", "pdm", "dev-dependencies")):
        yield from _table(tree, "tool", "pdm", "dev-dependencies", name)
    files = re.compile(rf"(requirements[-_/]({purpose})|({purpose})[-_/]requirements)\.txt")
    yield from (f"-r {name}" for name in tree if files.fullmatch(name))


def _for_tox(tree: Tree) -> Iterator[str]:
    tox = _section(tree, "tox.ini", "testenv")
    yield from tox.get("deps", [])
    # An extra or group for some environments only is one that some tests need.
    for line in tox.get("extras", []):
        if not re.search("doc|lint|dev", line):
            yield f".[{line.rpartition(':')[2]}]"
    for line in tox.get("dependency_groups", []):
        yield from _group(tree, line.rpartition(":")[2].strip())


def _for_developers(tree: Tree) -> Iterator[str]:
    yield from _declared(tree, _FOR_DEVELOPERS)
    for tool in ("poetry", "uv", "rye"):
        yield from _table(tree, "tool", tool, "dev-dependencies")


def _plugins(tree: Tree) -> list[str]:
    sections = (("pytest.ini", "pytest"), ("tox.ini", "pytest"), ("setup.cfg", "tool:pytest"))
    settings = [_section(tree, *place) for place in sections]
    settings += [_table(tree, "tool", "pytest", *below) for below in ((), ("ini_options",))]
    given = (each.get("addopts", "") for each in settings)
    options = " ".join(each if isinstance(each, str) else " ".join(each) for each in given)
    return [name for flag, name in _PLUGINS.items() if re.search(rf"(^|\s)({flag})", options)]


def _without_conflicts(lines: Iterable[str]) -> Iterator[str]:
    """A project's lists drift apart. Only the first that limits a package's version counts."""
    limited = set()
    for requirement in map(Requirement, lines):
        if (key := (canonicalize_name(requirement.name), requirement.marker)) in limited:
            requirement.specifier = SpecifierSet()
        elif requirement.specifier:
            limited.add(key)
        yield str(requirement)


def needed_by_tests(tree: Tree) -> tuple[list[str], list[str]]:
    """The project's own extras, and the other requirements, from the first source that has any."""
    sources = (
        [*_declared(tree, _FOR_TESTS), *_for_tox(tree)],
        _for_developers(tree),
        ["-r requirements.txt"],
    )
    found = next(filter(None, (list(_parsed(tree, lines)) for lines in sources)), [])
    extras = {each[2:-1] for each in found if each.startswith(".")}
    others = [each for each in found if not each.startswith(".")]
    others = [each for each in others if not _TOOLS.fullmatch(Requirement(each).name)]
    return sorted(extras), list(
        dict.fromkeys(["pytest", *_plugins(tree), *_without_conflicts(others)])
    )


def installation(vulnerable: Tree, fixed: Tree, date: datetime.date) -> dict[str, Any]:
    """The settings in meta.json. The fix's tests may need more than those before them."""
    extras, requirements = needed_by_tests(fixed)
    return {
        "python_version": python_for(vulnerable, date),
        "fix_date": date.isoformat(),
        "extras": extras,
        "requirements": list(dict.fromkeys([*build_tools(vulnerable), *requirements])),
    }
