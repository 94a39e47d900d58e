"""Reading users' examples into `datasets.Dataset` objects, with every cell kept as text."""
