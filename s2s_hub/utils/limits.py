"""Input limits. Each is above realistic inputs, and bounds time or memory."""

MAX_INPUT_CHARACTERS = 100_000
MAX_SEQUENCE_TOKENS = 5000
"""The memory of attention grows with the square of the sequence length."""
MAX_NUM_BEAMS = 64
MAX_NEW_TOKENS = 100_000_000
MAX_LINE_CHARACTERS = 20_000_000
"""A file whose lines end in CR alone counts as one line."""
MAX_DOCUMENT_SIZE = 500_000_000
"""Characters in a line of a .json file, and bytes in a decompressed workbook."""
