"""Lists and fetches: files, object storage and uploads. Knows nothing of formats."""
