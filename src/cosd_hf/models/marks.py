"""What exports and spreadsheets leave where a value or a post is lacking."""

import re

MISSING = {"", ".", "-", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"}
PRINTED_DATA = re.compile(r"""\{\s*["'][^"']*["']\s*:.*\}|\[\s*["'{\[].*["'}\]]\s*\]""", re.DOTALL)  # As CSV holds it.
_GONE = r"[\[<]\s*(\w+ )?(deleted|removed|unavailable|omitted)( by [^\]]+)?\s*[\]>]"
NO_POST = re.compile(rf"(?is){_GONE}|#(N/A|NAME\?|(VALUE|REF|NUM|DIV/0)!)|\\N|{PRINTED_DATA.pattern}")


def is_mark(text: str) -> bool:
    return text.strip() in MISSING or bool(NO_POST.fullmatch(text.strip()))
