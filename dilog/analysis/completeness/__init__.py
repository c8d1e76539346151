"""Whether loads brought all that they should. docs/completeness.md has the definitions."""
