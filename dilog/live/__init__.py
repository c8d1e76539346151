"""What the HTTP API and the queue consumer do: take in messages, and answer about executions.

The consumer works without the serve extra, so `consuming` and `intake` import no Pydantic model.
"""
