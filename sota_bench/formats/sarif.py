"""SARIF 2.1.0, the OASIS format for the results of static analysis."""

import re
from functools import cache
from typing import Any

from sota_bench.findings import Finding
from sota_bench.formats.sarif_rules import Rule, Rules, item, property_cwes
from sota_bench.formats.scanner_fields import (
    EMPTY,
    Json,
    Scan,
    TreePaths,
    band_of,
    in_part,
    line_of,
)
from sota_bench.source.paths import is_absolute

_NO_PROBLEM = frozenset({"pass", "informational", "notApplicable"})
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,4})\}")
_SOURCE_ROOT = re.compile(r"%?(src|source|project|repo)?_?root(path)?%?", re.IGNORECASE)


def _message(message: Json, rule: Rule) -> str:
    """A message's text, or else that of its id among the rule's, with its arguments filled in."""
    text = message.text("text") or rule.messages.at(message.text("id")).text("text")
    if not (arguments := message.get("arguments")):
        return text
    marks = {"{{": "{", "}}": "}"}
    marks |= {f"{{{n}}}": str(each) for n, each in enumerate(arguments) if each is not None}
    return _PLACEHOLDER.sub(lambda mark: marks.get(mark[0], mark[0]), text)


def _add_properties(holder: Json, scan: Scan) -> None:
    properties = holder.get("properties")
    match properties:
        # Bandit only counts what a comment suppressed.
        case {"metrics": {"_totals": {"nosec": int(all_tests), "skipped_tests": int(named)}}}:
            scan.note("suppressed", count=all_tests + named)
    scan.add_usage(isinstance(properties, dict) and properties.get("usage"))


class _Run:
    """Adds what one run of a log says to the scan."""

    def __init__(self, run: Json, paths: TreePaths, scan: Scan) -> None:
        self._run, self._paths, self._scan, self._rules = run, paths, scan, Rules(run)
        self._artifacts, self._path = run.indexed("artifacts"), cache(self._resolve)
        self._levels = {
            number: self._rules.overrides(each, "ruleConfigurationOverrides")
            for number, each in enumerate(run.indexed("invocations"))
        }
        if len(run.each("invocations")) == 1:  # results then need not name theirs
            self._levels[-1] = self._levels[0]

    def read(self) -> None:
        run, scan = self._run, self._scan
        for invocation in run.each("invocations"):
            self._add_invocation(invocation)
        _add_properties(run, scan)
        # There is one for each repository that the run read, such as a submodule.
        revisions = (each.get("revisionId") for each in run.each("versionControlProvenance"))
        scan.revisions += map(str, filter(None, revisions))
        if run.at("externalPropertyFileReferences").each("results"):
            raise ValueError("its results are in other files; have the scanner write one file")
        if run.get("results") is None:
            scan.failures.append("results is null or missing; a clean scan gives an empty list")
        for number, result in enumerate(run.indexed("results"), 1):
            if result is not EMPTY:
                with in_part(f"result {number}"):
                    self._add_result(result)

    def _add_invocation(self, invocation: Json) -> None:
        """Notes are passed over: CodeQL writes one for each file that it read."""
        kinds = Rules(self._run, "notifications")
        levels = kinds.overrides(invocation, "notificationConfigurationOverrides")
        for key in ("toolExecutionNotifications", "toolConfigurationNotifications"):
            for each in invocation.each(key):
                kind, locations = kinds.find(each.at("descriptor")), each.each("locations")
                given = each.get("level") or levels.get(kind.id) or kind.level or "warning"
                level = str(given).strip().lower()
                text = _message(each.at("message"), kind) or kind.id
                # Semgrep reports success even when it could load no rule.
                if level == "error" and not locations:
                    self._scan.failures.append(text)
                elif level in ("error", "warning"):
                    physical = item(locations, 0).at("physicalLocation")
                    path = self._file(physical.at("artifactLocation"))
                    self._scan.note("notified", f"{path}: {text}" if path else text)
        if why := invocation.get("processStartFailureMessage"):
            self._scan.failures.append(str(why))
        if invocation.get("executionSuccessful") is False:
            self._scan.failures.append("executionSuccessful is false")

    def _add_result(self, result: Json) -> None:
        """Add a finding for each of the result's locations, unless the result is left out."""
        scan, get = self._scan, result.get
        if get("kind") in _NO_PROBLEM or get("baselineState") == "absent":
            return scan.note("inactive")
        if get("suppressions") and any(
            each.get("status") in (None, "accepted") for each in result.each("suppressions")
        ):
            return scan.note("suppressed")
        rule = self._rules.find(result.at("rule"), result.text("ruleId"), get("ruleIndex"))
        name = get("ruleId") or result.at("rule").get("id") or rule.id
        if rule.is_disputed:
            scan.note("disputed", name)
        cwes, band = rule.cwes, rule.band
        if "properties" in result or "taxa" in result:
            own = property_cwes(result.at("properties"))
            for taxon in result.each("taxa"):
                own += self._rules.taxon_cwes(taxon)
            cwes = tuple(dict.fromkeys(own + rule.implied_cwes)) if own else cwes
            band = band_of(result.at("properties").get("security-severity")) or band
        band = band or band_of(get("level") or self._default_level(result, rule)) or "medium"
        message = _message(result.at("message"), rule)
        for location in result.each("locations") or [EMPTY]:
            physical = location.at("physicalLocation")
            path = self._file(physical.at("artifactLocation") or result.at("analysisTarget"))
            line = line_of((region := physical.at("region")).get("startLine"))
            scan.findings.append(Finding(path, line, name, cwes, band, message))
            # The context comes first, since Bandit may quote the wrong line for the region itself.
            if path and "snippet" in region:
                scan.quoted.append((path, physical.at("contextRegion") or region))

    def _default_level(self, result: Json, rule: Rule) -> str:
        if result.get("kind") not in (None, "fail"):
            return "none"
        invocation = result.at("provenance").get("invocationIndex")
        levels = self._levels.get(-1 if invocation is None else invocation, {})
        return levels.get(rule.id) or rule.level or "warning"

    def _file(self, location: Json) -> str | None:
        if not location.get("uri") and (index := location.get("index")) not in (None, -1):
            if index not in range(len(self._artifacts)):
                raise ValueError(f"the run has no artifact with the index {index!r:.80}")
            location = self._artifacts[index].at("location")
        return self._path(uri, location.get("uriBaseId")) if (uri := location.text("uri")) else None

    def _resolve(self, path: str, base: Any) -> str:
        bases, seen = self._run.at("originalUriBaseIds"), set()
        while bases.get(base) is not None and not is_absolute(path):
            if base in seen:
                raise ValueError(f"the uriBaseId {base!r:.80} is defined in terms of itself")
            seen.add(base)
            folder = bases[base].text("uri")
            whole = f"{folder.removesuffix('/')}/{path}" if folder else path
            # A source root on another machine, or in a container, stands for our root.
            if _SOURCE_ROOT.fullmatch(base) and is_absolute(self._paths[whole]):
                break
            path, base = whole, bases[base].get("uriBaseId")
        return self._paths[path]


def read_sarif(log: Json, paths: TreePaths) -> Scan:
    if not str(version := log.get("version") or "2.1.0").startswith("2.1"):
        raise ValueError(f"the SARIF version is {version!r:.80}; have the scanner write 2.1.0")
    if not isinstance(log.get("runs"), list):
        raise ValueError('SARIF needs a list under "runs"; a scanner that failed leaves none')
    _add_properties(log, scan := Scan())
    for number, run in enumerate(log.indexed("runs"), 1):
        with in_part(f"run {number}"):
            _Run(run, paths, scan).read()
    return scan
