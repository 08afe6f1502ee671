"""Reviewing a slice's labels. docs/review.md describes the whole round."""

from sota_bench.review._log import Reviewer
from sota_bench.review._review import Review, open_reviews
from sota_bench.review._sheets import export_sheet, import_sheet

__all__ = ["Review", "Reviewer", "export_sheet", "import_sheet", "open_reviews"]
