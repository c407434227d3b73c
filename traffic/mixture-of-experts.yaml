# An all-to-all in which a few popular experts get most of the tokens.
version: 1
name: experts
collective: all-to-all
size: 256KiB
skew: 0.8
iterations: 2
