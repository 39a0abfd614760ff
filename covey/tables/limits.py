"""Size limits above which a table is rejected."""

from covey.errors import InputError

MAX_COLUMNS = 100_000
MAX_FIELD_LENGTH = 1_000_000  # characters in one field of a delimited file
MAX_CATEGORIES = 10_000
MAX_UNCOMPRESSED_BYTES = 4 << 30  # of a workbook, or of a binary file in an archive
MAX_SUBTOTAL_ROWS = 5_000_000  # In a longer table, only a grand total is recognized.
MAX_SHEET_CELLS = 200_000_000


def check_column_count(column_count: int) -> None:
    """Raise ``InputError`` if ``column_count`` exceeds ``MAX_COLUMNS``."""
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"The table has {column_count:,} columns and the limit is {MAX_COLUMNS:,}: "
            "keep fewer columns, or transpose it if its rows and columns are swapped."
        )
