"""Trying to tell twins apart without understanding them."""

import random
from bisect import bisect_left
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from sota_bench.core.flaw_classes import AUTHORIZATION_WORDS
from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import Unit, is_pair, scored_rows
from sota_bench.grading import units_of
from sota_bench.measure.inference import DEFAULT_ALPHA, mcnemar_exact
from sota_bench.slices.blinding import target_of

_MOST_FOLDS = 20
#: Enough to tell a share to about two points.
_MOST_PAIRS = 2000
_WORD = r"[a-z]+|[^\w\s]"


@dataclass(frozen=True)
class Picks:
    """How often a score was higher for the vulnerable twin, lower, or equal.

    The null swaps the labels within each pair at random. It is binomial, so it is taken exactly.
    """

    name: str
    right: int
    wrong: int
    tied: int
    #: How many pairs there were, if these are a sample of them.
    sampled_from: int | None = None

    @classmethod
    def of(cls, name: str, margins: Any) -> "Picks":
        signs = np.sign(np.round(margins, 12))
        return cls(name, int((signs > 0).sum()), int((signs < 0).sum()), int((signs == 0).sum()))

    def _share(self, right: int) -> float:
        return (right + self.tied / 2) / (self.right + self.wrong + self.tied)

    @property
    def share(self) -> float:
        return self._share(self.right)

    @property
    def pair_correct(self) -> float:
        """What it earns by flagging the twin that it picks, and neither on a tie."""
        return self.right / (self.right + self.wrong + self.tied)

    @property
    def p_value(self) -> float:
        return mcnemar_exact(self.wrong, self.right).p_value

    @property
    def null_range(self) -> tuple[float, float]:
        """The shares that the null allows, two-sided at 5%."""
        decided = self.right + self.wrong

        def is_allowed(right: int) -> bool:
            return mcnemar_exact(right, decided - right).p_value >= DEFAULT_ALPHA

        fewest = bisect_left(range(decided // 2), True, key=is_allowed)
        return self._share(fewest), self._share(decided - fewest)


def twins_with_source(dataset: Sequence[BenchEntry]) -> list[Unit]:
    pairs = filter(is_pair, units_of(scored_rows(dataset)))
    return [pair for pair in pairs if all(row.source for row in pair)]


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
    likeness = cosine_similarity(TfidfTransformer().fit_transform(counts)[asked])
    return np.subtract(*np.split(np.tril(likeness, -1).max(axis=1)[np.argsort(asked)], 2))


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
            margins[held] = model.decision_function(one[held]) - model.decision_function(
                other[held]
            )
    return {"TF-IDF of the source": whole, "TF-IDF of the twins' difference": changed}


def shortcuts(dataset: Sequence[BenchEntry]) -> list[Picks]:
    """Each shortcut's picks within twin pairs. Empty for a slice without twins that hold source.

    Of more than 2,000 pairs, that many are drawn, and the same ones each time.
    """
    # The pairs of an audit share their two trees, and a shortcut picks between those only once.
    if not (pairs := list({_sources(pair): pair for pair in twins_with_source(dataset)}.values())):
        return []
    if sampled_from := len(pairs) if len(pairs) > _MOST_PAIRS else None:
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
    found = (Picks.of(name, each) for name, each in margins.items())
    return [replace(each, sampled_from=sampled_from) for each in found]
