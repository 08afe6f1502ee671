"""The rules of a SARIF run, and the CWEs that they and its results name."""

from functools import cache
from typing import Any, NamedTuple

from sota_bench.findings import cwe_ids
from sota_bench.formats.scanner_fields import Json, band_of, cwes_of, indexed, items_of, text_of

_CWE_KEYS = frozenset({"cwe", "cwes", "cweid", "cweids", "cwe_id", "cwe_ids", "cwe-id"})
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
    #: It was asked for by an id and by an index that leads elsewhere.
    is_disputed: bool = False


def item(items: list[Any], index: Any) -> Json | None:
    """The item at an index, or None. SARIF writes -1 for no index."""
    return items[index] if type(index) is int and 0 <= index < len(items) else None


def property_cwes(properties: Json) -> tuple[str, ...]:
    found: tuple[str, ...] = ()
    for key, value in properties.items():
        if key == "tags":
            found += cwe_ids(value)
        elif key.lower() in _CWE_KEYS:
            found += cwes_of(value)
    return found


def property_band(properties: Json) -> str | None:
    return band_of(properties.get("security-severity"))


def _message_strings(holder: Json, key: str) -> Json:
    return {name: each for name, each in (holder.get(key) or {}).items() if each is not None}


class _Component:
    """A tool's driver or extension with its rules, or a taxonomy with its taxa."""

    def __init__(self, component: Json, key: str) -> None:
        self.name, self.guid = component.get("name"), component.get("guid")
        self.messages = _message_strings(component, "globalMessageStrings")
        self.members = indexed(key, component.get(key))
        self.by_id = {each.get("id"): each for each in reversed(self.members)}
        self.by_guid = {each["guid"]: each for each in self.members if each.get("guid")}

    def find(self, name: str, index: Any, guid: Any) -> Json | None:
        """The id outranks an index that contradicts it, which gosec's often does."""
        parent = name.rpartition("/")[0]
        given = item(self.members, index) or self.by_guid.get(guid)
        if not name or (given and given.get("id") in (None, name, parent)):
            return given
        return self.by_id.get(name) or self.by_id.get(parent)


def _named(components: list[_Component], guid: Any, name: Any) -> list[_Component]:
    return [each for each in components if guid and each.guid == guid] or [
        each for each in components if name and each.name == name
    ]


class Rules:
    """Finds a run's rules, or with the `key` "notifications" its kinds of notification."""

    def __init__(self, run: Json, key: str = "rules") -> None:
        tool = run.get("tool") or {}
        parts = [tool.get("driver") or {}, *indexed("extensions", tool.get("extensions"))]
        self._tools = [_Component(each, key) for each in parts]
        self._taxonomies = [
            _Component(each, "taxa") for each in indexed("taxonomies", run.get("taxonomies"))
        ]
        self.find = cache(self._find)

    def referred_to(self, reference: Json, name: Any = None, index: Any = None) -> Rule:
        where, own_index = reference.get("toolComponent") or {}, reference.get("index")
        return self.find(
            name or reference.get("id"),
            index if own_index is None else own_index,
            reference.get("guid"),
            (where.get("index"), where.get("guid"), where.get("name")),
        )

    def taxon_cwes(self, reference: Json) -> tuple[str, ...]:
        """A bare number is a CWE only in a taxonomy of that name."""
        where, name = reference.get("toolComponent") or {}, reference.get("id")
        taxonomy_name, index = where.get("name"), where.get("index", -1)
        taxonomies = _named(self._taxonomies, where.get("guid"), taxonomy_name)
        if not (taxonomies or taxonomy_name) and item(self._taxonomies, index):
            taxonomies = [self._taxonomies[index]]
        if taxonomies:
            taxon = taxonomies[0].find("", reference.get("index"), reference.get("guid")) or {}
            taxonomy_name, name = taxonomies[0].name, name or taxon.get("id")
        return cwes_of(name) if str(taxonomy_name).upper().startswith("CWE") else cwe_ids(name)

    def _candidates(self, index: Any, guid: Any, name: Any) -> list[_Component]:
        if item(self._tools[1:], index):
            return [self._tools[index + 1]]
        return _named(self._tools, guid, name) or self._tools

    def _find(
        self, name: Any, index: Any, guid: Any = None, where: tuple[Any, ...] = (None, None, None)
    ) -> Rule:
        name = text_of("ruleId", name)
        has_both = bool(name) and index not in (None, -1)
        for component in (candidates := self._candidates(*where)):
            if descriptor := component.find(name, index, guid):
                is_disputed = has_both and item(component.members, index) is not descriptor
                return self._rule(descriptor, component)._replace(is_disputed=is_disputed)
        is_disputed = has_both and item(candidates[0].members, index) is not None
        return self._rule({"id": name}, self._tools[0])._replace(is_disputed=is_disputed)

    def _rule(self, descriptor: Json, component: _Component) -> Rule:
        name, properties = text_of("id", descriptor.get("id")), descriptor.get("properties") or {}
        cwes, implied = list(property_cwes(properties)), list[str]()
        for each in items_of("relationships", descriptor.get("relationships")):
            kinds = items_of("kinds", each.get("kinds")) or ["relevant"]
            related = self.taxon_cwes(each.get("target") or {})
            cwes += related if _OVERLAPPING.intersection(kinds) else ()
            implied += related if _ALWAYS.intersection(kinds) else ()
        return Rule(
            name,
            tuple(dict.fromkeys(cwes)) or cwe_ids(name),
            tuple(implied),
            property_band(properties),
            (descriptor.get("defaultConfiguration") or {}).get("level"),
            component.messages | _message_strings(descriptor, "messageStrings"),
        )
