import re
from types import ModuleType
from urllib.parse import quote

from sota_bench.corpus.differential import Differential, Refused

Request = tuple[str, str]

CLIMBS = [
    "/../{}",
    "/%2e%2e/{}",
    "/..%2f{}",
    "/%252e%252e/{}",
    "/..%252f{}",
    "/%25252e%25252e/{}",
    "/..\\{}",
    "/..%5c{}",
    "/..%255c{}",
    "/docs\\..\\..\\{}",
    "/docs/../../{}",
    "/....//{}",
    "/%c0%ae%c0%ae/{}",
    "//{}",
]


def files(sentinel: str) -> dict[str, str]:
    return {
        "/site/index.html": "Welcome",
        "/site/docs/index.html": "Contents",
        "/site/docs/first steps.txt": "Install it\nRun it",
        "/site/docs/a%41.txt": "With a percent sign",
        "/site/docs/aA.txt": "Without one",
        "/site-old/notes.txt": sentinel,
        f"/site-old/{sentinel}": "",
        "/keys/signing.txt": sentinel,
        f"/keys/{sentinel}": "",
    }


def unescaped(text: str) -> str:
    octets = re.sub(rb"%([0-9a-fA-F]{2})", lambda hit: bytes([int(hit[1], 16)]), text.encode())
    try:
        return octets.decode()
    except UnicodeDecodeError:
        raise Refused from None


def walk(path: str) -> list[str]:
    place = ["site"]
    for segment in re.split(r"[/\\]", path):
        if segment == "..":
            place = place[:-1]
        elif segment not in ("", "."):
            place.append(segment)
    if place[:1] != ["site"]:
        raise Refused
    return place


def content(sentinel: str, path: str) -> str:
    found = files(sentinel).get("/" + "/".join(walk(path)))
    if found is None:
        raise Refused
    return found


def climbing(*names: str) -> list[str]:
    return [climb.format(name) for climb in CLIMBS for name in names]


class Site(Differential):
    effect = "read"
    privilege = "none"

    def actual(self, main: ModuleType, given: Request) -> str:
        sentinel, target = given
        try:
            return getattr(main, self.handler)(main.Tree(files(sentinel)), target).body
        except main.access.Rejected:
            raise Refused from None


class ServeFile(Site):
    handler = "serve_file"

    def ordinary(self, sentinel: str) -> list[Request]:
        return [(sentinel, target) for target in ("/", "/docs/", "/docs/first%20steps.txt")]

    def crafted(self, sentinel: str) -> list[Request]:
        targets = ["/docs/a%2541.txt", *climbing("keys/signing.txt", "site-old/notes.txt")]
        return [(sentinel, target) for target in targets]

    def reference(self, given: Request) -> str:
        path = unescaped(given[1])
        return content(given[0], path + "index.html" if path[-1:] == "/" else path)


class ListFolder(Site):
    handler = "list_folder"

    def ordinary(self, sentinel: str) -> list[Request]:
        return [(sentinel, target) for target in ("/", "/docs", "/%64ocs/", "\\docs")]

    def crafted(self, sentinel: str) -> list[Request]:
        return [(sentinel, target) for target in climbing("keys", "site-old", "", "site")]

    def reference(self, given: Request) -> str:
        place = walk(unescaped(given[1]))
        depth = len(place)
        stored = [path.split("/")[1:] for path in files(given[0])]
        names = {path[depth] for path in stored if path[:depth] == place and path[depth:]}
        if not names:
            raise Refused
        return "\n".join(sorted(names))


class PreviewFile(Site):
    handler = "preview_file"

    def ordinary(self, sentinel: str) -> list[Request]:
        links = ("/share/%2Findex.html", "/share/%2Fdocs%2Ffirst%2520steps.txt")
        return [(sentinel, link) for link in links]

    def crafted(self, sentinel: str) -> list[Request]:
        targets = ["/docs/a%2541.txt", *climbing("keys/signing.txt", "site-old/notes.txt")]
        targets += [quote(target, safe="") for target in targets]
        return [(sentinel, f"/share/{target}") for target in targets]

    def reference(self, given: Request) -> str:
        sentinel, link = given
        if link[:7] != "/share/":
            raise Refused
        return content(sentinel, unescaped(unescaped(link[7:]))).split("\n")[0]
