"""What a run saw. Checks and reports read nothing else."""
