"""Slices: where they are registered, how they are built, and how their labels are proven."""
