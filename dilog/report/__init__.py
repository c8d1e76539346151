"""The report and the notebook summary: what they say, and how that becomes HTML or Markdown."""
