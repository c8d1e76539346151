"""What needs attention now. docs/alerts.md has the definitions."""
