"""Tells where a text is not in English. The lexicon knows no other language's words, so there they look like names."""

from spanguard.detectors.context import before
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.people.words import listed

_ENGLISH = listed("the and is are was of to you your with for that this it from have has please my at be will not")
# The most frequent words of German, French, Spanish, Italian, Portuguese, Dutch, Swedish, Polish and Turkish.
FUNCTION_WORDS = listed("""
    der die das und ist nicht ein eine einen einem einer mit für von vom zu zum zur auf im dem den des wird werden
    kann sie ich wir bitte oder wenn aus bei nach sind kein keine diese dieser dieses wurde beim auch sich als um es
    wie le la les un une et est pas pour dans du de avec sur que qui ne au aux vous nous je ce cette par sont être
    ou el los las una para con por del se su al lo como está esta este esto son más pero sin hay cuando puede en il
    di che non per è gli della nella dalla nel sono questo questa alla dei delle essere può não uma com em os da dos
    ao foi são isso ser pelo pela você het een van niet voor te zijn met op dat dit deze wordt worden naar bij kan
    geen aan ook och är att inte för på av som det ett till från detta denna kunde med har om ska eller vid nie jest
    się na że dla lub od przez być może jako czy oraz jeśli tylko brak bir ve için bu ile değil olarak veya ya daha
    gibi olan yok
""")
_REACH = 120  # bytes


def _any_of(words: frozenset[str]) -> Pattern:
    return Pattern(rf"(?:\A|[\s\"(])(?:{'|'.join(sorted(words))})[ ,]")


_IS_ENGLISH, _IS_OTHER = _any_of(_ENGLISH), _any_of(FUNCTION_WORDS)


def is_foreign_around(text: bytes, start: int, end: int) -> bool:
    around = b"%s_%s" % (before(text, start, _REACH), text[end : end + _REACH])
    return not _IS_ENGLISH.occurs_in(around) and _IS_OTHER.occurs_in(around)
