"""The comparisons that RealVuln's recorded scans allow, as the settings of release files."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import tomlkit

from sota_bench.core.digests import slug

NAME = "realvuln"
_AGENT = "-agentic-v1"
#: Oldest first. The scans carry no release dates.
_SERIES = {
    "claude-opus": ("claude-opus-4-6", "claude-opus-4-7"),
    "glm": ("glm-5", "glm-5.1"),
    "kimi": ("kimi-k2.5", "kimi-k2.6"),
    "grok": ("grok-3", "grok-4.20-reasoning"),
}


def _system(name: str, file: str) -> dict[str, str]:
    return {"name": name, "predictions": f"runs/{NAME}/{file}.jsonl"}


def _comparisons() -> Iterator[tuple[str, str, str, str, int]]:
    """The label, the model, what it is compared with, the series and its place in it."""
    haiku, (older, newer) = "claude-haiku-4-5", _SERIES["claude-opus"]
    yield haiku, haiku, f"{haiku}-v1", "agentic", 1
    yield f"{newer}-against-4-6", newer, older + _AGENT, "next claude-opus agent", 1
    for series, models in _SERIES.items():
        for place, model in enumerate(models, 1):
            yield model, model, "semgrep", f"{series} agent", place


def releases(systems: Collection[str], costs: Mapping[str, float]) -> dict[str, dict[str, Any]]:
    """A leaderboard, and each comparison whose two systems have scans, by the name of its file."""

    def dollars(systems: Mapping[str, str]) -> dict[str, float]:
        return {name: round(costs[each], 2) for name, each in systems.items() if costs.get(each)}

    found: dict[str, dict[str, Any]] = {}
    agents = [name for name in systems if name.endswith(_AGENT) and name == slug(name)]
    others = [name for name in systems if name not in ("semgrep", *agents)]
    if "semgrep" in systems and agents:
        methods = [_system(name, slug(name)) for name in others]
        found[NAME] = {
            "label": "realvuln-leaderboard",
            "fixed_reference": True,
            "currency": tomlkit.item("USD").comment("A cost is that of one scan of each app."),
            "costs": dollars({name: name for name in others}),
            "models": [
                {"name": name.removesuffix(_AGENT), "costs": dollars({"agent": name})}
                for name in agents
            ],
            "naive": _system("semgrep", "semgrep"),
            "methods": [_system("agent", "{model}" + _AGENT), *methods],
        }
    for label, model, naive, method, place in _comparisons():
        if naive in systems and model + _AGENT in systems:
            found[f"{NAME}-{label}"] = {
                "label": label,
                "model": model,
                "sequence": place,
                "fixed_reference": not naive.startswith(model),
                "naive": _system(naive, naive),
                "methods": [_system(method, model + _AGENT)],
            }
    return found
