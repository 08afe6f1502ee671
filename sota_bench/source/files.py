"""Which files of a tree are its own code, as far as their names tell."""

import re
from collections.abc import Mapping, Sequence

_CODE = re.compile(
    r"\.(py|go|java|kt|scala|groovy|php|rb|rs|[cm]?[jt]sx?|vue|svelte|cs|swift|exs?|lua|p[lm]"
    r"|c|cc|cpp|h|hpp|sh|sql)$"
)
_TEST_OR_DOC = re.compile(
    r"""(^|/)(_*tests?_*|testdata|testing|specs?|e2e[^/]*|fixtures|__mocks__|docs?|examples?
            |[^/]*[_-]tests?|webtests)/
    | (^|/)(test_[^/]*|[^/]*[_.-](tests?|spec)\.\w+|conftest\.py)$
    | (Tests?|IT)\.(java|kt|php|cs)$
    | \.(md|rst|adoc|txt)$""",
    re.VERBOSE,
)
_NOT_ITS_OWN = re.compile(
    r"(^|/)(_?vendor(ed)?|node_modules|third[_-]party|dist|\.[^/]+)/|\.(min\.js|pb\.go|d\.ts)$"
)
#: What a fix changes along with the code, and which holds no flaw of its own.
_BOOKKEEPING = re.compile(
    r"""(^|/)(change(s|logs?)|news|release-?notes|locales?|i18n|l10n|lang(uage)?s?|translations)/
    | (^|/)(change(s|log)|news|history|authors|licen[cs]e|notice|readme|version)(-[\w.]+)?$
    | (^|/)(\.[^/]*(ignore|attributes)|(swagger|openapi)[^/]*\.(json|ya?ml))$
    | \.(pot?|mo|xlf|map|snap|svg|png|jpe?g|gif|ico|webp|pdf|woff2?|ttf|eot
        |zip|gz|jar|min\.css)$""",
    re.VERBOSE | re.IGNORECASE,
)
_DEPENDENCIES = re.compile(
    r"""(^|/)(go\.(mod|sum)|(package|composer)\.json|(pyproject|Cargo)\.toml|pom\.xml|setup\.cfg
            |Gemfile|Pipfile|Dockerfile[^/]*|(requirements|constraints)[^/]*\.(txt|in))$
    | [.-]lock(\.(json|ya?ml)|b|file)?$
    | \.(gradle(\.kts)?|csproj|gemspec)$""",
    re.VERBOSE,
)
_DATA = re.compile(
    r"\.(json|ya?ml|toml|xml|ini|cfg|conf|properties|csv|s?css|less|sample|example)$"
)


def is_test_or_doc(path: str) -> bool:
    return bool(_TEST_OR_DOC.search(path))


def is_own_code(path: str) -> bool:
    return bool(_CODE.search(path)) and not (is_test_or_doc(path) or _NOT_ITS_OWN.search(path))


def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCIES.search(path))


def can_hold_flaw(path: str) -> bool:
    """The project's own code, and its templates, policies and settings."""
    others = (_TEST_OR_DOC, _NOT_ITS_OWN, _BOOKKEEPING, _DEPENDENCIES)
    return is_own_code(path) or not any(each.search(path) for each in others)


def is_data(path: str) -> bool:
    """Settings, styles or data, which have no logic."""
    return bool(_DATA.search(path))


def read_all(tree: Mapping[str, str], paths: Sequence[str]) -> dict[str, str]:
    """The texts of these files. A commit's tree reads them with a few calls of git."""
    return tree.read_all(paths) if hasattr(tree, "read_all") else {p: tree[p] for p in paths}


def own_code(tree: Mapping[str, str]) -> dict[str, str]:
    """The README and the project's own code, in the order of their paths.

    A file whose lines average over 500 characters was minified, and is left out.
    """
    paths = sorted(path for path in tree if is_own_code(path) or path == "README.md")
    files = read_all(tree, paths).items()
    return {path: text for path, text in files if len(text) <= 500 * (text.count("\n") + 1)}
