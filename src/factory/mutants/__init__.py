"""Makes small faults in the code that a change adds, to learn whether its tests notice them."""
