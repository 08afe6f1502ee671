"""Signs that a function handles requests, and so is an entry point."""

import re

from sota_bench.source.outline import Outline
from sota_bench.source.syntax import Span

_TAKES_REQUEST = re.compile(
    r"\b([Rr]equest|req|ResponseWriter|(gin|echo)\.Context|Http(ServerExchange|ServletRequest))\b"
)
_ROUTE_DECORATOR = re.compile(
    r"^\s*(@|#?\[)[\w.]*?(route|get|post|put|patch|delete|mapping|tool|resource|action|api_view"
    r"|websocket)\b",
    re.IGNORECASE | re.MULTILINE,
)
_ROUTE_LINE = re.compile(
    r"""([\w$.:>-]*[.:>])?
    ( (get|post|put|patch|delete|any|all|handle(func)?|pathprefix|map\w+|\w*route|add_url_rule)
      \(("[a-z]+",\ )?["'`](/[^"'`]*)?
    | (re_path|path|url)\(r?["'][^"']*  # Django's paths start without a slash
    ) ["'`] \W*+\w.* \)[,;]?""",
    re.VERBOSE | re.IGNORECASE,
)
_SERVING_PATH = re.compile(
    r"api|route|view|handler|controller|http|server|action|endpoint", re.IGNORECASE
)


def takes_requests(code: Outline, function: Span) -> bool:
    """Whether it has a request among its parameters, or a route's decorator."""
    header = code.header(function)
    return bool(_TAKES_REQUEST.search(header) or _ROUTE_DECORATOR.search(header))


def is_route(line: str) -> bool:
    """Whether a line ties an address to a handler, as `router.get("/orders", show)` does."""
    return bool(_ROUTE_LINE.fullmatch(line))


def is_serving_path(path: str) -> bool:
    return bool(_SERVING_PATH.search(path))
