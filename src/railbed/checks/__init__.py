"""From a record to verdicts. A check is a pure function, and may answer that it cannot tell."""
