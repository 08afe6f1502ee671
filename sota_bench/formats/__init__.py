"""Readers for the files that users bring. docs/formats.md describes each."""

from sota_bench.formats.labels import read_slice
from sota_bench.formats.predictions import read_predictions, read_runs

__all__ = ["read_predictions", "read_runs", "read_slice"]
