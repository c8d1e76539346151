"""Whether loads brought all that they should. docs/methods.md has the definitions."""
