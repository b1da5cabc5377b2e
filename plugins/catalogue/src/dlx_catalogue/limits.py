"""The limits on an input file, which bound the time and memory that reading it takes."""

MAX_FILE_SIZE = 2**30  # bytes of a text file, or of a workbook after decompression
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000  # rows times columns
MAX_CELL_LENGTH = 1_000_000  # characters
MAX_HEADER_LENGTH = 1_000  # characters of a column's name
MAX_JSON_DEPTH = 32  # levels of objects and arrays within a record
MAX_SQLITE_INSTRUCTIONS = 2_000_000_000  # A recursive view may never return a row.
