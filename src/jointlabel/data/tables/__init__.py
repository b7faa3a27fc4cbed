"""From the cells of a table to its labels, numbers and dates."""
