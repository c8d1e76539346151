"""Drift: more data or really slower, since when, and where. docs/drift.md states the method.

series -> fitting (panel, model: calendars, regression, changes) -> verdicts -> ranking
"""
