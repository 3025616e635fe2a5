"""Text in a CSV cell that stays text: an apostrophe goes before what could be taken for more."""

import re

from ._numbers import is_missing, is_number

_TOTAL = r"(grand |sub)?totals?|sum|mean|stdev|summe|gesamt|mittelwert|moyenne"
TOTAL = re.compile(rf"({_TOTAL})\W*", re.IGNORECASE)
# These further words may also name a specimen, a site or a grade.
SUMMARY = re.compile(rf"({_TOTAL}|average|median|sd|(min|max)(imum)?)\W*", re.IGNORECASE)
_THING = "specimen|sample|individual|subject|catalog(ue)?|image|photo|record|row"
IDENTIFIER = re.compile(
    rf"(.*[ _.-])?(id|name)|({_THING})[ _.-]?(id|name|number|num|no|nr|code|#)?\.?"
    r"|index|no\.?|nr\.?|unnamed: 0|checksum|",
    re.IGNORECASE,
)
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
