# AllReduce on a double binary tree.
version: 1
collective: all-reduce
algorithm: tree
size: 1MiB
