"""Readers of the files that operators have. Each gives listings, and knows nothing of the spec."""
