"""The one runner: ask what the journal lacks."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from sota_bench.formats.predictions import is_failure
from sota_bench.runs.journal import Entry, appending, read_journal
from sota_bench.targets import Target

Ask = Callable[[Target], Any]


def _plain(value: Any) -> Any:
    """NumPy's scalars, which detectors often return."""
    if not hasattr(value, "item"):
        raise TypeError(f"return text, true or false, or a dict of plain values, not {value!r:.80}")
    return value.item()


def _called(ask: Ask, target: Target) -> Entry:
    start = time.perf_counter()
    try:
        # A copy, so that no system can change what the next one sees.
        answer = json.loads(json.dumps(ask(deepcopy(target)), default=_plain))
        outcome = {"error": str(answer["error"])} if is_failure(answer) else {"answer": answer}
    except Exception as error:
        outcome = {"error": f"{type(error).__name__}: {error}"}
    seconds = round(time.perf_counter() - start, 4)
    return {"target_id": target.target_id, **outcome, "seconds": seconds}


def run(
    load: Callable[[], Ask], targets: Iterable[Target], journal: Path, header: Mapping[str, Any]
) -> None:
    """Call the system for each target that has no answer yet. It is loaded only if there is one."""
    with appending(journal, header) as append:
        done = read_journal(journal)
        waiting = [each for each in targets if "answer" not in done.get(each.target_id, {})]
        if waiting:
            ask = load()
            title = "{system} on {slice}, run {repeat}".format_map(header)
            for target in tqdm(waiting, desc=title, unit="target", disable=None, leave=False):
                append(_called(ask, target))
