"""Service levels: how often each declared promise was kept. docs/timeliness.md has the rules.

A *turn* is one occasion on which a promise was due. Several breaches break it only once.
"""
