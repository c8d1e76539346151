"""The live fronts: the HTTP API (`app`), and what it and the queue consumer store (`intake`).

The consumer uses `intake` without the serve extra, so that imports nothing else from here.
"""
