"""What the text around a number says about it."""

from spanguard.detectors.patterns import WORD_START, Pattern

# What may stand between two digits of one number. `+` is a space in form encoding.
SEPARATOR = r"(?:[ ./+-]|[ .-]?\(|\)[ .+-]?| [/-] |\) ?\()"
_NEXT = rf"(?:{SEPARATOR}?\d)"
NUMBER_START = r"(?:\A\.?|[^\w.]|\D\.|_)"  # not inside a word, a decimal or an IP address
# The screen that numeric values share. Dates such as 2026-01-31, hex ids and 10.x addresses are in most
# tool results, so it leaves them out. RE2 has no lookahead: the cases are where a number can differ from those.
_NO_DATE = (
    rf"[03-9]{_NEXT}{{6}}|[12][1-9]{_NEXT}{{5}}|1{SEPARATOR}\d{_NEXT}{{5}}|10(?:[ /+()-][ ./+()-]{{0,2}}"
    rf"|\.\()?\d{_NEXT}{{4}}",
    rf"2{SEPARATOR}\d{_NEXT}{{5}}|20{SEPARATOR}\d{_NEXT}{{4}}|20\d{SEPARATOR}\d{_NEXT}{{3}}",
    rf"20\d\d(?:(?:[ ./+()][ ./+()-]{{0,2}}|-\()?\d{_NEXT}{{2}}|-\d{SEPARATOR}\d{_NEXT}|-\d\d[ ./+()]{{0,3}}\d)",
)
SEVEN_DIGITS = rf"{NUMBER_START}(?:{'|'.join(_NO_DATE)})\d*(?:\b|[g-zA-Z_]|ex|[a-f]\b)"
NOT_DIGITS = bytes(byte for byte in range(256) if byte not in b"0123456789")

# Words that name an impersonal number, alone or only with a word such as "number" after them.
_LABELS = (
    r"order|invoice|inv|tracking|serial|s/n|isbn|issn|ean|upc|gtin|sku|imei|iccid|barcode|ref|reference|ticket|txn|po"
    r"|patent|doi|pmid|arxiv|cas|ndc|version|build|commit|seed|nonce|hash|checksum|timestamp|ts|epoch|total|sum|amount"
    r"|balance|price|revenue|population|count|size|bytes|offset|routing|zip|uid|pid|bestellung|commande|facture|pedido"
    r"|factura|ordine|cursor|sequence|seq|session|snowflake|tweet|lsn|inode|partition|shard"
)
_TOPICS = (
    r"track|shipment|parcel|case|confirmation|booking|transaction|receipt|part|item|product|model|batch|lot|trace|span"
    r"|request|job|policy|licen[sc]e|error|meeting|bestell|rechnungs?"
)
_NUMBER = r"(?:[\W_]{0,4}(?:numbers?|num|no\.?|nr\.?|nummer|ids?|code|1[03])| ?#)"
# Whether the words just before a number call it something impersonal, such as an order number.
labelled_otherwise = Pattern(
    rf"(?:(?i:{WORD_START}(?:(?:{_LABELS}){_NUMBER}*|(?:{_TOPICS}){_NUMBER}+)(?: is| was| of)?|заказа?|单号|注文番号)"
    r"[\s\"'*:=#(\[_-]{0,8}|(?:[a-z]Id|(?i:(?:\b|_)(?:id|[ug]uid|correlation)|_at|_ms|_ns))s?[\s\"':=#\[]{1,8}"
    r"|[$€£¥₹] ?)\z"
).occurs_in
_ROW = Pattern(r"\b\d+(?:[ \t]+\d+){2,}\b")
_LONGEST_ROWS = 240  # bytes of two lines
_JUST_ID = Pattern(
    r"(?i)\b(?:(?:customer|user|patient|member|employee|person|tax|national)_?)?id(?: number| no)?(?: is)?\W{0,4}\z"
)


def labelled_other_than_id(preceding: bytes) -> bool:
    """As `labelled_otherwise`, for identity numbers, which are often called just "ID"."""
    return labelled_otherwise(preceding) and not _JUST_ID.occurs_in(preceding)


def stands_alone(text: bytes, start: int, end: int) -> bool:
    """Whether this is no part of a longer word, decimal, UUID or code. Only ASCII letters can make it one."""
    left, right = text[start - 1 : start] if start else b"", text[end : end + 1]
    if left.isalnum() or right.isalnum():
        return False
    if left in (b".", b"-") and text[max(start - 2, 0) : start - 1].isdigit():
        return False
    if right == b".":  # data frames write whole numbers with ".0"
        return not text[end + 1 : end + 2].isdigit() or (
            text.startswith(b".0", end) and not text[end + 2 : end + 3].isdigit()
        )
    return right != b"-" or not text[end + 1 : end + 5].translate(None, NOT_DIGITS) or text[end + 1 : end + 2].isspace()


def rows_beside(text: bytes, start: int, end: int) -> list[bytes]:
    """The runs of three or more numbers in the lines above and below, which make this one a row of a table."""
    above = text[max(0, start - _LONGEST_ROWS) : start].split(b"\n")[-2:-1]
    below = text[end : end + _LONGEST_ROWS].split(b"\n")[1:2]
    return [line[slice(*row)] for line in (*above, *below) if (row := _ROW.search(line))]


def among_numbers(text: bytes, start: int, end: int) -> bool:
    """Whether a space is all that parts this from another number, as in a row of a table."""
    return (start > 1 and text[start - 1 : start] == b" " and text[start - 2 : start - 1].isdigit()) or (
        text[end : end + 1] == b" " and text[end + 1 : end + 2].isdigit()
    )
