"""Limits far above real use, so that a damaged file is refused before it fills the memory."""

CELL_CHARACTERS = 10_000_000
LINE_CHARACTERS = 100_000_000
TABLE_COLUMNS = 100_000
DISTINCT_TAGS = 100_000
LIBSVM_FEATURES = 20_000_000
LIBSVM_LABELS = 5_000_000
# A compressed file may unpack to whichever of these two is more.
UNPACKED_BYTES = 256 * 2**20
UNPACKED_RATIO = 500
