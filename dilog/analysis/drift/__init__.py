"""Drift: more data or really slower, since when, and where. docs/methods.md states the method.

`ranking.analyse` is the way in. It takes each series' runs (`series`), lays them side by side
(`fitting`, `panel`), fits the `model` (`calendars`, `regression`, `changes`, `scan`) and reads off
a verdict (`verdicts`, `doubt`, `volumes`, `streaks`, `together`, `sentences`). `where` looks into
one series, and `one_run` into one run; both follow the `chain` of steps.
"""
