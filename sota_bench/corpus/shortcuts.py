"""Trying to tell twins apart without understanding them."""

import random
from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np
import scipy  # which loads `stats` only when it is needed

from sota_bench.core.flaw_classes import AUTHORIZATION_WORDS
from sota_bench.core.rows import BenchEntry, where_scored
from sota_bench.core.units import Unit, is_pair
from sota_bench.grading import units_of
from sota_bench.measure.inference import DEFAULT_ALPHA, mcnemar_exact
from sota_bench.slices.blinding import target_of

_MOST_FOLDS = 20
#: Enough to tell a share to about two points.
_MOST_PAIRS = 2000
_BLOCK = 250
_WORD = r"[a-z]+|[^\w\s]"


def picks(picker: str, margins: Any, sampled_from: int = 0) -> dict[str, Any]:
    """How often a score was higher for the vulnerable twin, given each pair's difference.

    The null swaps the labels within each pair at random, so it is binomial. `null_low` and
    `null_high` are the shares that it allows.
    """
    signs = np.sign(np.round(margins, 12))
    right, wrong, tied = (int((signs == sign).sum()) for sign in (1, -1, 0))
    pairs = right + wrong + tied
    fewest = float(scipy.stats.binom.ppf(DEFAULT_ALPHA / 2, right + wrong, 0.5))
    return {
        "picker": picker,
        "share": (right + tied / 2) / pairs,
        "null_low": (fewest + tied / 2) / pairs,
        "null_high": (right + wrong - fewest + tied / 2) / pairs,
        "pair_correct": right / pairs,  # if it flags the twin that it picks, and neither on a tie
        "picked_flaw": right,
        "picked_fix": wrong,
        "tied": tied,
        "p_value": mcnemar_exact(wrong, right).p_value,
        "pairs": f"{pairs:,}" + f", drawn at random from {sampled_from:,}" * bool(sampled_from),
    }


def _sources(pair: Unit) -> Hashable:
    return tuple(frozenset((row.source or {}).items()) for row in pair)


def _word_counts(inputs: list[list[str]]) -> Any:
    """Rows share most of their files, so each file's words are counted once."""
    from sklearn.feature_extraction.text import CountVectorizer

    files, words = CountVectorizer(analyzer=list), CountVectorizer(token_pattern=_WORD)
    return files.fit_transform(inputs) @ words.fit_transform(files.get_feature_names_out())


def _remembered(counts: Any, order: Sequence[str]) -> Any:
    """Each pair's margin for a system that suspects what is most like something it has seen."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.metrics.pairwise import cosine_similarity

    asked = np.argsort(order)
    inputs, likeness = TfidfTransformer().fit_transform(counts)[asked], []
    for start in range(0, len(asked), _BLOCK):  # all at once, the matrix would take 128 MB
        block = cosine_similarity(inputs[start : start + _BLOCK], inputs[: start + _BLOCK])
        likeness.append(np.tril(block, start - 1).max(axis=1))
    return np.subtract(*np.split(np.concatenate(likeness)[np.argsort(asked)], 2))


def _learned(first: Any, second: Any, groups: list[str]) -> dict[str, Any]:
    """Each pair's margin under classifiers that saw only other groups."""
    from scipy.sparse import vstack
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold
    from sklearn.preprocessing import normalize

    whole, changed = np.zeros(len(groups)), np.zeros(len(groups))
    folds = GroupKFold(min(len(set(groups)), _MOST_FOLDS))
    for seen, held in folds.split(groups, groups=groups):
        weigh = TfidfTransformer().fit(vstack([first[seen], second[seen]]))
        # A pair's difference cancels its app, which otherwise drowns the few words that matter.
        difference = normalize((first - second).multiply(weigh.idf_).tocsr())
        for margins, (one, other) in (
            (whole, (weigh.transform(first), weigh.transform(second))),
            (changed, (difference, -difference)),
        ):
            model = LogisticRegression(solver="liblinear", random_state=0)
            model.fit(vstack([one[seen], other[seen]]), np.repeat([1, 0], len(seen)))
            scores = model.decision_function
            margins[held] = scores(one[held]) - scores(other[held])
    return {"TF-IDF of the source": whole, "TF-IDF of the twins' difference": changed}


def shortcut_picks(dataset: Sequence[BenchEntry]) -> list[dict[str, Any]]:
    """Each shortcut's `picks` within twin pairs. Empty for a slice without twins that hold source.

    Of more than 2,000 pairs, that many are drawn, and the same ones each time.
    """
    # The pairs of an audit share their two trees, and a shortcut picks between those only once.
    twins = filter(is_pair, units_of(where_scored(dataset)))
    if not (pairs := list({_sources(p): p for p in twins if all(r.source for r in p)}.values())):
        return []
    if sampled_from := len(pairs) if len(pairs) > _MOST_PAIRS else 0:
        pairs.sort(key=lambda pair: pair[0].finding_id)
        pairs = random.Random(0).sample(pairs, _MOST_PAIRS)
    flawed, fixed = (
        [[text.lower() for text in (row.source or {}).values()] for row in side]
        for side in zip(*pairs, strict=True)
    )
    words_in = cache(lambda text: len(AUTHORIZATION_WORDS.findall(text)))
    measures = {
        "Input length": lambda texts: len("\n".join(texts)),
        "Authorization words": lambda texts: sum(map(words_in, texts)),
    }
    margins = {
        name: np.subtract([*map(measure, flawed)], [*map(measure, fixed)])
        for name, measure in measures.items()
    }
    groups = [pair[0].group or pair[0].finding_id for pair in pairs]
    counts = _word_counts(flawed + fixed)
    if len(set(groups)) > 1:
        margins |= _learned(counts[: len(pairs)], counts[len(pairs) :], groups)
    order = [target_of(row).target_id for side in zip(*pairs, strict=True) for row in side]
    margins["Like an input seen before"] = _remembered(counts, order)
    return [picks(name, each, sampled_from) for name, each in margins.items()]
