"""The live fronts: the HTTP API (`app`), and what it and the queue consumer store (`intake`).

Only `app`, `guard`, `faults`, `shapes`, `messages` and the two route modules need the serve extra.
"""
