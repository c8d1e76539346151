"""Keeps history: immutable Parquet parts, one manifest and a lock. docs/store.md has the layout."""
