"""The immutable graph that a spec describes."""
