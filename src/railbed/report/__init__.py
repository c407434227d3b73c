"""A record and its verdicts, for people and for programs."""
