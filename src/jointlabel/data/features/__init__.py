"""From the columns of a table to numbers that a model can learn from."""
