"""The widget in which labels are reviewed."""

from sota_bench.workbench.review_widget.widget import ReviewWidget, is_interactive, show_widget

__all__ = ["ReviewWidget", "is_interactive", "show_widget"]
