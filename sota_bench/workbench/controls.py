"""ipywidgets controls that choose a notebook's slice, systems and metric."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display

from sota_bench.core.task import METRICS
from sota_bench.release.results import Release, SliceResult
from sota_bench.storage.pins import facts
from sota_bench.text.titles import is_share, metric_title
from sota_bench.workbench import frames

#: JupyterLab runs the command of any element that has this attribute.
_BUTTON = (
    '<button class="jupyter-button" style="width: auto" '
    'data-commandlinker-command="notebook:run-all-below">Run the cells below</button>'
)
_ALL_SLICES, _PRIMARY = "All slices", "The primary one"


class _Options(NamedTuple):
    """What can be chosen on one slice. The first metric is the default."""

    slice: str
    systems: tuple[str, ...]
    metrics: tuple[str, ...]


def is_interactive() -> bool:
    """Whether somebody is at the notebook, as nobody is under papermill."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent()["content"].get("allow_stdin"))


@cache
def _widgets(
    offered: tuple[_Options, ...], name: str, chosen: tuple[str, ...], measure: str
) -> Any:
    """They are made once, so that running their cell again keeps what the user has chosen."""
    import ipywidgets

    slices = ipywidgets.Dropdown(description="Slice", options=[(x.slice, x) for x in offered])
    systems = ipywidgets.SelectMultiple(description="Systems")
    metric = ipywidgets.Dropdown(description="Metric")

    def offer(_: object = None) -> None:
        systems.options = systems.value = slices.value.systems
        metric.options = [(metric_title(each), each) for each in slices.value.metrics]
        metric.index = 0

    slices.label = name
    slices.observe(offer, "value")
    offer()
    systems.value, metric.value = chosen, measure
    return ipywidgets.VBox([slices, systems, metric, ipywidgets.HTML(_BUTTON)])


def _one_of(kind: str, name: str, offered: Sequence[str]) -> str:
    if name not in offered:
        raise ValueError(f"there is no {kind} {name!r} here; choose from {', '.join(offered)}")
    return name


def _choice(
    offered: Sequence[_Options], name: str, systems: str | Sequence[str] | None, metric: str | None
) -> tuple[str, tuple[str, ...], str]:
    """Show the controls, and return their values. With nobody there, those are the parameters."""
    by_slice = {each.slice: each for each in offered}
    own = by_slice[_one_of("slice", name, list(by_slice))]
    wanted = [systems] if isinstance(systems, str) else systems or own.systems
    chosen = tuple(_one_of("system", each, own.systems) for each in wanted)
    metric = _one_of("metric", metric or own.metrics[0], own.metrics)
    if not is_interactive():
        return name, chosen, metric
    display(box := _widgets(tuple(offered), name, chosen, metric))
    own, chosen, measure, _ = (each.value for each in box.children)
    return own.slice, chosen or own.systems, measure


def _rates(result: SliceResult) -> tuple[str, ...]:
    """The primary metric, and then the other shares that are defined for some system."""
    means = [each.scores.mean for each in result.systems.values()]
    shares = (
        k for k, each in result.selection.grader.metrics.items() if each.trials and is_share(k)
    )
    defined = (name for name in shares if any(mean[name] is not None for mean in means))
    return tuple(dict.fromkeys([result.primary_metric, *defined]))


def choose(
    release: Release,
    slice_name: str | None = None,
    systems: str | Sequence[str] | None = None,
    metric: str | None = None,
) -> tuple[Release, str]:
    """Show controls for the slice, the systems and the metric, and return what they are set to.

    Args:
        release: A measured release.
        slice_name: The slice that is chosen at first. By default the primary one.
        systems: Likewise, by default all. A method always comes with its plain call.
        metric: Likewise, by default the slice's primary one. No verdict depends on it.

    Returns:
        The release on that slice and those systems, and the name of the metric.

    Example:
        >>> from sota_bench import open_release
        >>> choose(open_release(), "decode_v1", metric="recall")
        (<Release reference-detectors on decode_v1>, 'recall')
    """
    offered = [_Options(k, tuple(each.systems), _rates(each)) for k, each in release.slices.items()]
    name, chosen, metric = _choice(offered, slice_name or release.primary[0], systems, metric)
    return release.only(name, chosen), metric


def choose_history(
    release: Release,
    slice_name: str | None = None,
    methods: str | Sequence[str] | None = None,
    metric: str | None = None,
) -> pd.DataFrame:
    """As `choose`, for the pinned results. It returns those lines of `frames.history`."""
    offered = []
    for name in dict.fromkeys([_ALL_SLICES, *frames.history(release)["slice"]]):
        pins = release.history.values()
        own = [facts(pin) for pin in pins if name in (_ALL_SLICES, pin.dataset_fingerprint)]
        names = dict.fromkeys(each["method"] for each in own)
        metrics = dict.fromkeys(key for each in own for key in each["interval"])
        shares = (key for key in metrics if key in METRICS and is_share(key))
        offered.append(_Options(name, tuple(names), (_PRIMARY, *shares)))
    name, chosen, metric = _choice(offered, slice_name or _ALL_SLICES, methods, metric)
    history = frames.history(release, None if metric == _PRIMARY else metric)
    is_on_slice = (history["slice"] == name) | (name == _ALL_SLICES)
    return history[is_on_slice & history["method"].isin(chosen)]
