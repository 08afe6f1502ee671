"""Finds runs that were made under the earlier defaults, which did not give a fair trial.

Those runs have journals of version 3 or lower. One that is finished is reported as it is. One that
is not finished is never continued, since its answers would then come from two different trials.
"""

import json
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from sota_bench.runs.fingerprint import Fingerprint, Identity
from sota_bench.runs.journal import read_journal
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.runner import Earlier
from sota_bench.runs.system import Setup
from sota_bench.storage.layout import adoption_file

#: The texts and the presets' options that went into the fingerprints of those runs.
_RELEASED = Path(__file__).with_name("released_conditions.json")
_OUTPUT_TOKENS = 8192
_OPEN_NETWORK = "an open network"
_OTHER_WORDING = "another wording of the question than the plain call's"
#: The parts of an identity that have been added since, each with what it was like before.
_ADDED = {
    "closed_network": _OPEN_NETWORK,
    "hosts": _OPEN_NETWORK,
    "readable": _OPEN_NETWORK,
    **dict.fromkeys(("max_output_tokens", "effort"), "the program's own effort and reply limit"),
    "plain_call_room": _OTHER_WORDING,
    "unknown_lines": "a question about line 1 where the rows name no line",
}


def _earlier_extras(now: Identity, provider: Provider | None) -> tuple[dict[str, Any], list[str]]:
    extras = {name: value for name, value in now.extras.items() if name not in _ADDED}
    differences = [before for name, before in _ADDED.items() if now.extras.get(name)]
    if provider and "provider" in extras:
        most = provider.max_output_tokens if provider.is_limit_chosen else _OUTPUT_TOKENS
        settings = [most, provider.structured, provider.options]
        extras["provider"] = [provider.name, provider.base_url, *settings]
        if extras.get("room") and provider.context_tokens:
            extras["room"] = {"prompt_tokens": provider.context_tokens - most}
        # A user's own adapter is sent none of these settings.
        compared = ("provider", "room") if provider.is_known else ("room",)
        if any(extras.get(name) != now.extras.get(name) for name in compared):
            differences.append(f"the provider's earlier defaults ({most:,} tokens for a reply)")
    return extras, differences


def _earlier_identity(
    now: Identity, reads_prompt: bool, setup: Setup
) -> tuple[Identity, list[str]]:
    """The identity that the system had, and how its conditions differed from today's."""
    extras, differences = _earlier_extras(now, setup.provider)
    released, facts = json.loads(_RELEASED.read_bytes()), list(now.facts)
    wording = None
    match facts:
        case [_, ["agent", str(program), *_] as what, _, _]:
            wording = released["assignment"].get(setup.task.name)
            if program in released["options"]:
                facts[1] = [*what[:5], released["options"][program], *what[6:]]
        case [_, _, _, prompt] if prompt == setup.task.wording:
            wording = released["wording"].get(setup.task.name)
    if wording:
        # An audit's question names the number of findings, which follows from the slice's cap.
        facts[3] = wording.replace("<most>", str(getattr(setup.task.example, "most", "")))
        differences += [_OTHER_WORDING] * reads_prompt
    return replace(now, facts=facts, extras=extras), list(dict.fromkeys(differences))


def _is_finished(journals: list[Path], target_ids: Collection[str]) -> bool:
    """Whether every target was asked in every repeat. A few failed calls do not void a run."""
    for entries in (read_journal(each).entries for each in journals):
        if not (entries.keys() >= set(target_ids) and any("answer" in e for e in entries.values())):
            return False
    return True


def find_run(
    identity: Identity,
    reads_prompt: bool,
    setup: Setup,
    folder: Path,
    journals_of: Callable[[str], list[Path]],
    target_ids: Collection[str],
) -> tuple[Fingerprint, Earlier | None]:
    """Choose between a run under today's conditions and a finished one from before.

    It returns the fingerprint of the run to use, and its conditions if they are not today's.
    `journals_of` gives the journal of each repeat for a fingerprint, in the system's `folder`.
    """
    before, differences = _earlier_identity(identity, reads_prompt, setup)
    old = Fingerprint(before, folder)
    if not differences:
        return old, None
    new = Fingerprint(identity, folder)
    old_journals, new_journals = journals_of(old.value), journals_of(new.value)
    # The old fingerprint is blind to some changes, such as one to a `readable` folder.
    marker = adoption_file(folder, old.value)
    has_changed = marker.exists() and marker.read_text() != new.value
    if has_changed or not old_journals[0].exists() or _is_finished(new_journals, target_ids):
        return new, None
    earlier = Earlier(", and ".join(differences), marker, new.value)
    has_begun = new_journals[0].exists()
    if _is_finished(old_journals, target_ids) or not (setup.call or has_begun):
        return old, earlier
    if not has_begun:
        warnings.warn(
            f"the run in {old_journals[0]} lacks answers, and was made with {earlier.conditions}. "
            "It is kept but not continued, so a new run starts.",
            stacklevel=2,
        )
    return new, None
