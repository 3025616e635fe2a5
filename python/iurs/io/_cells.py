"""Text in a CSV cell that stays text: an apostrophe goes before what could be taken for more."""

import re

from ._numbers import is_missing, is_number

SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|median|sd|stdev)\W*", re.IGNORECASE)
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def defused(cell: str) -> str:
    """The cell, such that no spreadsheet runs it."""
    is_formula = cell.startswith(_FORMULA) and not (is_number(cell) or is_missing(cell))
    return f"'{cell}" if is_formula else cell


def guarded(text: str) -> str:
    """Text as a cell that is taken for no formula, comment or row of totals."""
    bare = text.lstrip("'")
    is_special = defused(bare) != bare or bare.startswith("#") or SUMMARY.fullmatch(bare)
    return f"'{text}" if is_special else text


def unguarded(cell: str) -> str:
    """The inverse of ``guarded``."""
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell
