"""What came of the tickets, and what they cost: the figures of `loop stats`."""
