"""A package, so that the tests' Docker engine ends before the namespace tests begin."""
