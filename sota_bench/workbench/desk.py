"""The review widget under the import path that users' own labeling notebooks have."""

from sota_bench.workbench.review_widget import ReviewWidget as ReviewDesk
from sota_bench.workbench.review_widget import show_widget as show_desk

__all__ = ["ReviewDesk", "show_desk"]
