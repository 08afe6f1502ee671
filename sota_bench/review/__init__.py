"""Reviewing a slice's labels. docs/review.md describes the whole round."""

from sota_bench.review.launch import open_reviews
from sota_bench.review.log import Reviewer
from sota_bench.review.review import Review
from sota_bench.review.sheets import export_sheet, import_sheet

__all__ = ["Review", "Reviewer", "export_sheet", "import_sheet", "open_reviews"]
