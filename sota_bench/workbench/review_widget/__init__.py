"""The widget in which labels are reviewed."""

from sota_bench.workbench.review_widget.widget import ReviewWidget as ReviewWidget
from sota_bench.workbench.review_widget.widget import show_widget as show_widget
