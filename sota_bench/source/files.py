"""Which files of a tree are its own code, as far as their names tell."""

import re
from collections.abc import Mapping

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


def is_test_or_doc(path: str) -> bool:
    return bool(_TEST_OR_DOC.search(path))


def is_own_code(path: str) -> bool:
    return bool(_CODE.search(path)) and not (is_test_or_doc(path) or _NOT_ITS_OWN.search(path))


def own_code(tree: Mapping[str, str]) -> dict[str, str]:
    """The README and the project's own code, in the order of their paths.

    A file whose lines average over 500 characters was minified, and is left out.
    """
    paths = sorted(path for path in tree if is_own_code(path) or path == "README.md")
    texts = tree.read_all(paths) if hasattr(tree, "read_all") else map(tree.__getitem__, paths)
    files = zip(paths, texts, strict=True)
    return {path: text for path, text in files if len(text) <= 500 * (text.count("\n") + 1)}
