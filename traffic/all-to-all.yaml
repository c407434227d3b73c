# Every GPU sends an equal share to every other.
version: 1
collective: all-to-all
size: 512KiB
iterations: 2
