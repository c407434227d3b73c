"""A real cluster's cabling against a spec."""
