"""Frames in, Altair charts out: the charts that the pages show."""
