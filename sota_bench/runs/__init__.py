"""Asking a system about targets, and keeping every answer."""
