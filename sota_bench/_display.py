"""Results that show as tables in a notebook, without importing pandas until then."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def html_table(frame: "pd.DataFrame") -> str:
    """A table whose cells stay text, for MathJax too."""
    shown = frame.style.format(precision=3, na_rep="n/a", escape="html")
    shown = shown.format_index(escape="html", axis=1).hide(axis="index")
    return f'<div class="table tex2jax_ignore mathjax_ignore">{shown.to_html()}</div>'


class Tabular(ABC):
    @abstractmethod
    def _records(self) -> list[dict[str, Any]]: ...

    def to_frame(self) -> "pd.DataFrame":
        """This result as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self._records())

    def _repr_html_(self) -> str:
        return html_table(self.to_frame())
