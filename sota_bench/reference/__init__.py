"""Two rule-based detectors that need no model, so that the workbench runs offline.

They are yardsticks, not products. docs/datasheet.md says what they were developed on.
"""

from sota_bench.reference.patterns import handler_patterns
from sota_bench.reference.siblings import sibling_guard

__all__ = ["handler_patterns", "sibling_guard"]
