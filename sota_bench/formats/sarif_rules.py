"""The rules of a SARIF run, and the CWEs that they and its results name."""

from typing import Any, NamedTuple

from sota_bench.findings import KEYS, cwe_ids, field_cwes, plain_key
from sota_bench.formats.scanner_fields import EMPTY, Json, band_of

_ALWAYS = frozenset({"equal", "superset"})
_OVERLAPPING = _ALWAYS | {"subset", "incomparable", "relevant"}


class Rule(NamedTuple):
    id: str
    cwes: tuple[str, ...]
    #: The CWEs that hold for every result, even one that names its own.
    implied_cwes: tuple[str, ...]
    band: str | None
    level: str | None
    messages: Json
    #: The ids and indices by which it was asked for do not all lead to it.
    is_disputed: bool


def item(items: list[Json], index: Any) -> Json:
    """The item at an index, or `EMPTY`. SARIF writes -1 for no index."""
    return items[index] if type(index) is int and 0 <= index < len(items) else EMPTY


def _with(items: list[Json], key: str, value: Any) -> Json:
    """The first item that has this value under the key, or `EMPTY`."""
    return next((each for each in items if each.get(key) == value), EMPTY) if value else EMPTY


def _named(components: list[Json], where: Json) -> Json:
    """The tool or taxonomy that has the reference's GUID, or else its name."""
    by_guid = _with(components, "guid", where.get("guid"))
    return by_guid or _with(components, "name", where.get("name"))


def _member(members: list[Json], name: str, index: Any, guid: Any) -> Json:
    """A rule or a taxon. The id outranks an index that contradicts it, which gosec's often does."""
    parent = name.rpartition("/")[0]
    given = item(members, index) or _with(members, "guid", guid)
    if not name or (given and given.get("id") in (None, name, parent)):
        return given
    return _with(members, "id", name) or _with(members, "id", parent)


def property_cwes(properties: Json) -> tuple[str, ...]:
    found: tuple[str, ...] = ()
    for key, value in properties.items():
        if key == "tags":
            found += cwe_ids(value)
        elif plain_key(key) in KEYS["cwes"]:
            found += field_cwes(value)
    return found


class Rules:
    """Finds a run's rules, or with the `key` "notifications" its kinds of notification."""

    def __init__(self, run: Json, key: str = "rules") -> None:
        self._key, self._taxonomies = key, run.indexed("taxonomies")
        self._driver = run.at("tool").at("driver")
        self._extensions = run.at("tool").indexed("extensions")
        self._found: dict[tuple[Any, ...], Rule] = {}

    def taxon_cwes(self, reference: Json) -> tuple[str, ...]:
        """A bare number is a CWE only in a taxonomy of that name."""
        where = reference.at("toolComponent")
        taxonomy = _named(self._taxonomies, where)
        if not (taxonomy or where.get("name")):
            taxonomy = item(self._taxonomies, where.get("index"))
        taxon = _member(taxonomy.indexed("taxa"), "", reference.get("index"), reference.get("guid"))
        name = reference.get("id") or taxon.get("id")
        is_cwe = str((taxonomy or where).get("name")).upper().startswith("CWE")
        return field_cwes(name) if is_cwe else cwe_ids(name)

    def find(self, reference: Json, name: str = "", index: Any = None) -> Rule:
        """The rule of a reference, and of a result's own `ruleId` and `ruleIndex`."""
        if (key := (repr(reference), name, index)) not in self._found:
            self._found[key] = self._find(reference, name, index)
        return self._found[key]

    def _find(self, reference: Json, name: str, index: Any) -> Rule:
        ids = sorted(f"{each}/" for each in (name, reference.text("id")) if each)
        indices = [each for each in (reference.get("index"), index) if each not in (None, -1)]
        name, index = name or reference.text("id"), next(iter(indices), None)
        where, tools = reference.at("toolComponent"), [self._driver, *self._extensions]
        extension = item(self._extensions, where.get("index"))
        if (tool := _named(tools, where) if extension is EMPTY else extension) is not EMPTY:
            tools = [tool]
        for tool in tools:
            if descriptor := _member(tool.indexed(self._key), name, index, reference.get("guid")):
                break
        else:
            tool = tools[0]
        by_index = item(tool.indexed(self._key), index)
        is_disputed = (
            len(set(indices)) > 1
            or (len(ids) > 1 and not ids[1].startswith(ids[0]))  # "B/1" is a part of "B"
            or bool(name and indices and by_index != descriptor)
        )
        return self._rule(descriptor or Json(id=name), tool, is_disputed)

    def _rule(self, descriptor: Json, tool: Json, is_disputed: bool) -> Rule:
        name, properties = descriptor.text("id"), descriptor.at("properties")
        cwes, implied = list(property_cwes(properties)), list[str]()
        for each in descriptor.each("relationships"):
            kinds, related = each.each("kinds") or ["relevant"], self.taxon_cwes(each.at("target"))
            cwes += related if _OVERLAPPING.intersection(kinds) else ()
            implied += related if _ALWAYS.intersection(kinds) else ()
        return Rule(
            name,
            tuple(dict.fromkeys(cwes)) or cwe_ids(name),
            tuple(implied),
            band_of(properties.get("security-severity")),
            descriptor.at("defaultConfiguration").get("level"),
            Json(tool.at("globalMessageStrings") | descriptor.at("messageStrings")),
            is_disputed,
        )

    def overrides(self, invocation: Json, key: str) -> dict[str, str]:
        """The levels that an invocation sets, by id."""
        return {
            self.find(each["descriptor"]).id: level
            for each in invocation.each(key)
            if each.get("descriptor") and (level := each.at("configuration").get("level"))
        }
