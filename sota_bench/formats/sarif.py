"""SARIF 2.1.0, the OASIS format for the results of static analysis."""

import re
from functools import cache
from itertools import chain
from typing import Any

from sota_bench.findings import Finding
from sota_bench.formats.sarif_rules import Rule, Rules, item, property_band, property_cwes
from sota_bench.formats.scanner_fields import (
    BANDS,
    MISSHAPEN,
    Json,
    Scan,
    TreePaths,
    error_at,
    indexed,
    items_of,
    line_of,
    list_of,
    numbered,
    text_of,
)
from sota_bench.source.paths import is_absolute

_NO_PROBLEM = frozenset({"pass", "informational", "notApplicable"})
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,4})\}")
_SOURCE_ROOT = re.compile(r"%?(src|source|project|repo)?_?root(path)?%?", re.IGNORECASE)
_NOTIFICATIONS = ("toolExecutionNotifications", "toolConfigurationNotifications")
_EMPTY: Json = {}


def _why_left_out(result: Json) -> str | None:
    if result.get("kind") in _NO_PROBLEM or result.get("baselineState") == "absent":
        return "inactive"
    suppressions = result.get("suppressions")
    if suppressions and any(
        each.get("status") in (None, "accepted") for each in items_of("suppressions", suppressions)
    ):
        return "suppressed"
    return None


def _overrides(invocation: Json, key: str, rules: Rules) -> dict[str, str]:
    """The levels that an invocation sets, by id."""
    return {
        rules.referred_to(each["descriptor"]).id: level
        for each in items_of(key, invocation.get(key))
        if each.get("descriptor") and (level := (each.get("configuration") or _EMPTY).get("level"))
    }


def _contradicts(result: Json, reference: Json) -> bool:
    """Whether `rule` names another rule than `ruleId` or `ruleIndex` does."""
    names = sorted(f"{each}/" for each in (result.get("ruleId"), reference.get("id")) if each)
    indices = {result.get("ruleIndex"), reference.get("index")} - {None, -1}
    return len(indices) > 1 or (len(names) > 1 and not names[1].startswith(names[0]))


def _message(message: Json, rule: Rule) -> str:
    text = message.get("text")
    if text is None:
        text = rule.messages.get(message.get("id", ""), _EMPTY).get("text")
    if not (arguments := message.get("arguments")):
        return text_of("a message", text)

    def filled(mark: re.Match[str]) -> str:
        if mark[1] is None:
            return mark[0][0]
        argument = arguments[int(mark[1])] if int(mark[1]) < len(arguments) else None
        return mark[0] if argument is None else str(argument)

    return _PLACEHOLDER.sub(filled, text_of("a message", text))


class _Run:
    def __init__(self, run: Json, paths: TreePaths) -> None:
        self._run, self._paths, self._rules = run, paths, Rules(run)
        self._artifacts = indexed("artifacts", run.get("artifacts"))
        self._invocations = indexed("invocations", run.get("invocations"))
        self._path = cache(self._resolve)
        self._levels = {
            (number, name): level
            for number, each in enumerate(self._invocations)
            for name, level in _overrides(each, "ruleConfigurationOverrides", self._rules).items()
        }

    def add_notifications(self, scan: Scan) -> None:
        """Notes are passed over: CodeQL writes one for each file that it read."""
        descriptors = Rules(self._run, "notifications")
        for invocation in self._invocations:
            levels = _overrides(invocation, "notificationConfigurationOverrides", descriptors)
            lists = (items_of(key, invocation.get(key)) for key in _NOTIFICATIONS)
            for each in chain.from_iterable(lists):
                kind = descriptors.referred_to(each.get("descriptor") or _EMPTY)
                level = each.get("level") or levels.get(kind.id) or kind.level or "warning"
                text = _message(each.get("message") or _EMPTY, kind) or kind.id
                locations = items_of("locations", each.get("locations"))
                # Semgrep reports success even when it could load no rule.
                if level == "error" and not locations:
                    scan.failures.append(text)
                elif level in ("error", "warning"):
                    physical = (locations or [_EMPTY])[0].get("physicalLocation")
                    path = self._file((physical or _EMPTY).get("artifactLocation"))
                    scan.note("notified", f"{path}: {text}" if path else text)
            if why := invocation.get("processStartFailureMessage"):
                scan.failures.append(str(why))
            if invocation.get("executionSuccessful") is False:
                scan.failures.append("executionSuccessful is false")

    def _file(self, location: Json | None) -> str | None:
        get = (location or _EMPTY).get
        return self._path(get("uri"), get("uriBaseId"), get("index"))

    def add_findings(self, result: Json, scan: Scan) -> None:
        """Add a finding for each of the result's locations."""
        get = result.get
        if reference := get("rule"):
            name = get("ruleId") or reference.get("id")
            rule = self._rules.referred_to(reference, name, get("ruleIndex"))
        else:
            name = get("ruleId")
            rule = self._rules.find(name, get("ruleIndex"))
        if rule.is_disputed or (reference and _contradicts(result, reference)):
            scan.note("disputed", name)
        cwes, band = rule.cwes, rule.band
        if "properties" in result or "taxa" in result:
            properties = get("properties") or _EMPTY
            own = property_cwes(properties)
            for taxon in items_of("taxa", get("taxa")):
                own += self._rules.taxon_cwes(taxon)
            cwes = tuple(dict.fromkeys(own + rule.implied_cwes)) if own else cwes
            band = property_band(properties) or band
        band = band or BANDS.get(get("level") or self._default_level(result, rule), "medium")
        message = _message(get("message") or _EMPTY, rule)
        for location in items_of("locations", get("locations")) or (_EMPTY,):
            physical = location.get("physicalLocation") or _EMPTY
            path = self._file(physical.get("artifactLocation") or get("analysisTarget"))
            region = physical.get("region") or _EMPTY
            line = line_of(region.get("startLine"))
            scan.findings.append(Finding(path, line, name or rule.id, cwes, band, message))
            # The context comes first, since Bandit may quote the wrong line for the region itself.
            if path and "snippet" in region:
                scan.quoted.append((path, physical.get("contextRegion") or region))

    def _default_level(self, result: Json, rule: Rule) -> str:
        if result.get("kind") not in (None, "fail"):
            return "none"
        if not self._levels:
            return rule.level or "warning"
        invocation: Any = (result.get("provenance") or _EMPTY).get("invocationIndex")
        if invocation is None and sum(map(bool, self._invocations)) == 1:
            invocation = next(number for number, each in enumerate(self._invocations) if each)
        return self._levels.get((invocation, rule.id)) or rule.level or "warning"

    def _resolve(self, uri: Any, base: Any, index: Any) -> str | None:
        if not uri and index not in (None, -1):
            if (artifact := item(self._artifacts, index)) is None:
                raise ValueError(f"the run has no artifact with the index {index!r:.80}")
            location = artifact.get("location") or _EMPTY
            uri, base = location.get("uri"), location.get("uriBaseId")
        if not (path := text_of("uri", uri)):
            return None
        bases, seen = self._run.get("originalUriBaseIds") or _EMPTY, set()
        while bases.get(base) is not None and not is_absolute(path):
            if base in seen:
                raise ValueError(f"the uriBaseId {base!r:.80} is defined in terms of itself")
            seen.add(base)
            folder = text_of("uri", bases[base].get("uri"))
            whole = f"{folder.removesuffix('/')}/{path}" if folder else path
            # A source root on another machine, or in a container, stands for our root.
            if _SOURCE_ROOT.fullmatch(base) and is_absolute(self._paths[whole]):
                break
            path, base = whole, bases[base].get("uriBaseId")
        return self._paths[path]


def _results(run: Json, scan: Scan) -> list[Any]:
    if items_of("results", (run.get("externalPropertyFileReferences") or _EMPTY).get("results")):
        raise ValueError("its results are in other files; have the scanner write one file")
    if run.get("results") is None:
        scan.failures.append("results is null or missing; a clean scan gives an empty list")
    return list_of("results", run.get("results"))


def _add_properties(holder: Json, scan: Scan) -> None:
    properties = holder.get("properties")
    match properties:
        # Bandit only counts what a comment suppressed.
        case {"metrics": {"_totals": {"nosec": int(all_tests), "skipped_tests": int(named)}}}:
            scan.note("suppressed", count=all_tests + named)
    scan.add_usage(isinstance(properties, dict) and properties.get("usage"))


def _revisions(run: Json) -> list[str]:
    """The commits that a run names: one for each repository that it read, such as a submodule."""
    sources = run.get("versionControlProvenance")
    given = (each for each in sources if isinstance(each, dict)) if type(sources) is list else ()
    return [str(each["revisionId"]) for each in given if each.get("revisionId")]


def read_sarif(log: Json, paths: TreePaths) -> Scan:
    if not str(version := log.get("version") or "2.1.0").startswith("2.1"):
        raise ValueError(f"the SARIF version is {version!r:.80}; have the scanner write 2.1.0")
    if not isinstance(log.get("runs"), list):
        raise ValueError('SARIF needs a list under "runs"; a scanner that failed leaves none')
    scan = Scan()
    _add_properties(log, scan)
    for run_number, each in enumerate(indexed("runs", log["runs"]), 1):
        number = 0
        try:
            run = _Run(each, paths)
            run.add_notifications(scan)
            _add_properties(each, scan)
            scan.revisions += _revisions(each)
            for number, result in numbered(_results(each, scan)):  # noqa: B007
                if why := _why_left_out(result):
                    scan.note(why)
                else:
                    run.add_findings(result, scan)
        except MISSHAPEN as error:
            where = f"run {run_number}, result {number}" if number else f"run {run_number}"
            raise error_at(where, error) from None
    return scan
