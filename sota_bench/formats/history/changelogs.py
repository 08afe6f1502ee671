"""Advisories that a changelog or release notes name, followed to the commits that fixed them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from textwrap import shorten

from sota_bench.formats.history.advisories import Advisory, Mentions, Words, upgrades_dependency
from sota_bench.storage.commits import History
from sota_bench.storage.git import HASH, FilesAt

_LONGEST_SUMMARY = 400
_CHANGELOG = re.compile(
    r"""(^|/)(change[-_]?logs?|changes|history|news|releases?|release[-_]?notes|whats[-_]?new
              |security|advisories)
        ([-_./](.*\.)?(md|mdx|markdown|rst|txt|adoc|rdoc))?$""",
    re.VERBOSE | re.IGNORECASE,
)
_VENDORED = re.compile(r"(^|/)(_?vendor(ed)?|node_modules|third[_-]party)/")
#: An entry is a paragraph, a heading with its first paragraph, an item of a list or a table's row.
_ENTRY_START = re.compile(r"\n\s*\n|\n(?=\s*([-*+]|\d+\.)\s|#+ |\|)")
_HEADING = re.compile(r"^(#+ .*|[-=~^]{3,}\r?)\n\s*\n(?=\w)", re.MULTILINE)
_MARKUP = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)|https?://\S+|<[^<>]*>|^([-*+]|#+) ")
#: A pull request or an issue with its repository, as a link or as `owner/name#12`.
_QUALIFIED = re.compile(
    r"(\[[^\[\]]*\]\()?https?://[^/\s]+/(?P<linked>\S+?)/(-/)?(pulls?|issues|merge_requests)/\d+"
    r"|(?<![\w./-])(?P<named>[\w.-]+/[\w.-]+)#\d+"
)
_NUMBER = re.compile(
    r"(?:(?P<merge>!|/merge_requests/)|#|/(?:pulls?|pull-requests|issues)/|\b(?:GH-|PR )"
    r"|:(?:pr|pull|issue|gh):`)(?P<number>\d+)\b"
)
_HASH = re.compile(rf"\b{HASH}\b")
#: How GitHub, Gitea, Bitbucket and Azure name a pull request in the subject of its commit.
_MERGES = re.compile(r"(?:\(#|[Pp]ull request #|^Merged PR )(\d+)\b")
_ON_GITLAB = re.compile(r"^See merge request \S*(!\d+)", re.MULTILINE)
_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)\b", re.IGNORECASE)


def _commits_by_number(history: History) -> dict[str, list[str]]:
    """The commits that merged each pull request, or else those that closed each issue.

    GitLab counts merge requests apart from issues, so their numbers keep their "!".
    """
    merging, closing = defaultdict(list), defaultdict(list)
    for sha, commit in history.commits.items():
        if sha not in history.reverts:
            for number in _MERGES.findall(commit.subject) + _ON_GITLAB.findall(commit.message):
                merging[number].append(sha)
            for number in _CLOSES.findall(commit.message):
                closing[number].append(sha)
    return {**closing, **merging}


def _without_foreign_numbers(text: str, repo: str) -> str:
    """Remove the references to other repositories' pull requests and issues.

    A file that never names this repository is left alone, since it may use an earlier name.
    """

    def own_only(found: re.Match[str]) -> str:
        return found[0] if (found["linked"] or found["named"]).lower() == repo.lower() else ""

    return _QUALIFIED.sub(own_only, text) if repo.lower() in text.lower() else text


def _entries(history: History, repo: str, mentions: Mentions) -> Iterator[tuple[str, str]]:
    """The path and the text of each entry that names an advisory, at the branch's tip."""
    files = FilesAt(history.clone, history.main[-1])
    paths = [path for path in files if _CHANGELOG.search(path) and not _VENDORED.search(path)]
    for path, text in files.read_all(paths).items():
        if mentions.ids_in(text):
            text = _HEADING.sub(r"\1\n", _without_foreign_numbers(text, repo))
            entries = _ENTRY_START.sub("\0", text).split("\0")
            yield from ((path, " ".join(e.split())) for e in entries if mentions.ids_in(e))


def in_changelogs(history: History, repo: str, mentions: Mentions) -> Iterator[Advisory]:
    """A record for each advisory of each entry, with the commits that the entry refers to."""
    if not (entries := list(_entries(history, repo, mentions))):
        return
    numbered = _commits_by_number(history)
    hashes = history.resolve(name for _, entry in entries for name in _HASH.findall(entry))
    for path, entry in entries:
        numbers = ("!" * bool(each["merge"]) + each["number"] for each in _NUMBER.finditer(entry))
        commits = [hashes[name] for name in _HASH.findall(entry) if name in hashes]
        commits += [sha for number in numbers for sha in numbered.get(number, ())]
        prose = " ".join(_MARKUP.sub(r"\1", entry).split())
        for advisory in mentions.advisories_in(entry, is_entry=True):
            if upgrades_dependency(prose):
                advisory.dependency.append(path)
            else:
                advisory.commits += commits
                advisory.words.append(Words(path, prose))
                if len(prose.split()) > 4:  # "Resolve GHSA-…" says less than a commit's subject
                    advisory.summaries.append(shorten(prose, _LONGEST_SUMMARY))
            yield advisory
