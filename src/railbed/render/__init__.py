"""From a fabric to the files of its lab."""
