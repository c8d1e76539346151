"""What a run is: schemas, statuses, the fold and the roll-up. Imports nothing else of dilog."""
