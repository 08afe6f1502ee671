"""The widget in which labels are reviewed."""

from sota_bench.workbench.review_widget.widget import ReviewWidget, show_widget

__all__ = ["ReviewWidget", "show_widget"]
