"""The design, under its real names, in the files of other programs."""
