"""The seam to any model: text in, text out."""

from sota_bench.replies.predictions import parse_reply
from sota_bench.runs.models.adapter import ModelAdapter, StubAdapter

__all__ = ["ModelAdapter", "StubAdapter", "parse_reply"]
