"""The comparisons that RealVuln's recorded scans allow, as release files."""

import json
from collections.abc import Collection, Iterator, Mapping

from sota_bench.core.digests import slug

NAME = "realvuln"
_SUFFIX = "-agentic-v1"
#: Oldest first. The scans carry no release dates.
_SERIES = {
    "claude-opus": ("claude-opus-4-6", "claude-opus-4-7"),
    "glm": ("glm-5", "glm-5.1"),
    "kimi": ("kimi-k2.5", "kimi-k2.6"),
    "grok": ("grok-3", "grok-4.20-reasoning"),
}
_RELEASE = """\
# Written by `sota-bench import realvuln`.
label = "{label}"
model = "{model}"
slices = ["realvuln"]
sequence = {sequence}
fixed_reference = {is_fixed}

[naive]
name = "{naive}"
predictions = "runs/realvuln/{naive}.jsonl"

[[methods]]
name = "{method}"
predictions = "runs/realvuln/{model}{suffix}.jsonl"
"""
_LEADERBOARD = """\
# Written by `sota-bench import realvuln`. A cost is that of one scan of each app, in US dollars.
label = "realvuln-leaderboard"
slices = ["realvuln"]
fixed_reference = true
costs = {costs}
currency = "USD"
models = [
{models}]

[naive]
name = "semgrep"
predictions = "runs/realvuln/semgrep.jsonl"

[[methods]]
name = "agent"
predictions = "runs/realvuln/{{model}}{suffix}.jsonl"
"""
_OTHER = '\n[[methods]]\nname = {name}\npredictions = "runs/realvuln/{file}.jsonl"\n'


def _comparisons() -> Iterator[tuple[str, str, str, str, int]]:
    """The label, the model, what it is compared with, the series and its place in it."""
    haiku, (older, newer) = "claude-haiku-4-5", _SERIES["claude-opus"]
    yield haiku, haiku, f"{haiku}-v1", "agentic", 1
    yield f"{newer}-against-4-6", newer, older + _SUFFIX, "next claude-opus agent", 1
    for series, models in _SERIES.items():
        for place, model in enumerate(models, 1):
            yield model, model, "semgrep", f"{series} agent", place


def _leaderboard(agents: list[str], others: list[str], costs: Mapping[str, float]) -> str:
    def table(names: Mapping[str, str]) -> str:
        known = (f"{json.dumps(k)} = {costs[v]:.2f}" for k, v in names.items() if costs.get(v))
        return f"{{ {', '.join(known)} }}"

    models = "".join(
        f'    {{ name = "{name.removesuffix(_SUFFIX)}", costs = {table({"agent": name})} }},\n'
        for name in agents
    )
    text = _LEADERBOARD.format(costs=table({k: k for k in others}), models=models, suffix=_SUFFIX)
    return text + "".join(_OTHER.format(name=json.dumps(k), file=slug(k)) for k in others)


def release_files(
    systems: Collection[str], costs: Mapping[str, float]
) -> Iterator[tuple[str, str]]:
    agents = [name for name in systems if name.endswith(_SUFFIX) and name == slug(name)]
    if "semgrep" in systems and agents:
        others = [name for name in systems if name not in ("semgrep", *agents)]
        yield f"{NAME}.toml", _leaderboard(agents, others, costs)
    for label, model, naive, method, place in _comparisons():
        if naive in systems and model + _SUFFIX in systems:
            text = _RELEASE.format(
                label=label,
                model=model,
                naive=naive,
                method=method,
                sequence=place,
                is_fixed=str(not naive.startswith(model)).lower(),
                suffix=_SUFFIX,
            )
            yield f"{NAME}-{label}.toml", text
