"""Readers for the files that users bring. docs/formats.md describes each."""

from sota_bench.formats.predictions import read_predictions
from sota_bench.formats.slices import read_slice

__all__ = ["read_predictions", "read_slice"]
