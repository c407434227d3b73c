"""Reading and validating what users write."""
