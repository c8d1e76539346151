"""Service levels: how often each declared promise was kept. docs/service-levels.md has the rules.

A *turn* is one occasion on which a promise was due. Several breaches break it only once.
"""
