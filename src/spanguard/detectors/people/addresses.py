"""Street addresses, known by their grammar or by their field."""

import re

from spanguard.detectors.context import before
from spanguard.detectors.patterns import WORD_START, Pattern
from spanguard.detectors.people.words import is_well_known, word_of
from spanguard.detectors.rules import CUED, Found, Rule
from spanguard.detectors.tables import ColumnRule

_LETTER = r"(?:[A-Za-z]|[\x{c0}-\x{24f}\x{370}-\x{52f}∆])"
_CAPITAL = r"[A-Z\x{c0}-\x{de}\x{100}-\x{17f}\x{386}-\x{3a9}\x{400}-\x{42f}∆]"
_ANY_WORD = rf"{_LETTER}(?:{_LETTER}|['’.-])*"
_WORD = rf"(?:{_CAPITAL}(?:{_LETTER}|['’.-])*|\d+(?i:st|nd|rd|th))"
_LINK = r"(?:nad|pod|na|sur|sous|upon|ob|bei|d[aeiou]s?|del(?:l[aeo])?|l[aeo]s?|al?|of|the|van|der|den|am|an|im|y|e)"
_BARE_WORDS = rf"{_WORD}(?: (?:{_LINK} ){{0,2}}(?:[dl]['’])?{_WORD}){{0,3}}"
_WORDS = rf"(?:\b{_LINK} ){{0,2}}(?:[dl]['’])?{_BARE_WORDS}"
_NUMBER = r"\d{1,6}[A-Za-z]?(?:[/-]\d{1,4}[A-Za-z]?)?\b"

# English puts the kind of street last. In lower case, only the words that mean nothing else will do.
_PLAIN_KINDS = r"street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|terrace|crescent|parkway|pkwy|hwy"
_KINDS = (
    rf"{_PLAIN_KINDS}|streets|drive|dr|court|ct|place|pl|square|sq|way|highway|circle|cir|close|trail|plaza"
    r"|alley|row|mews"
    r"|gardens?|grove|hills?|heights|loop|pike|turnpike|crossing|walk|wharf|quay|parade|esplanade|ridge|estates?|str"
    r"|broadway|freeway|expressway|causeway|junction|meadows?|manor|cove|creek|vista|harbou?r|landing|trace|bypass"
    r"|cres|tce|pde|hts|sqr|grv|gdns|rise|green|vale|spur"
    r"|(?:mission|throughway|skyway|motorway|trafficway|overpass|underpass|viaduct|crossroad|cliff|glen|knoll|ford|forge"
    r"|haven|hollow|inlet|isle|orchard|prairie|ranch|rapid|shoal|shore|spring|valley|village|ville|canyon|bluff|brook"
    r"|burg|crest|dale|ferry|garden|mill|pine|plain|summit|common|lodge|mount|mountain|lake|curve|oval)s?"
)
# Romance and Slavic languages put it first.
_FIRST_KINDS = (
    r"rue|avenue|av|avda|avenida|boulevard|bd|bulevar|bulevardul|chemin|impasse|all[ée]e|quai|route de"
    r"|place d[eu]s?|cours"
    r"|calle|carrer|carretera|camino|paseo|plaza|ronda|r[uú]a|travessa|estrada|pra[cç]a|alameda|largo|viale"
    r"|corso|piazza"
    r"|piazzale|vicolo|strada|ul|ulica|aleja|trg|n[aá]m[eě]st[ií]|jalan|jl|ул|улица|проспект|пер|οδός"
)
# Germanic, Finnic and Turkic ones join it to the name, or put it before the number.
_ENDINGS = (
    r"stra(?:ss|ß)e|str\.|gasse|weg|platz|allee|damm|ufer|chaussee|straat|laan|plein|gracht|kade|dijk|singel"
    r"|dreef|gatan?"
    r"|vägen|väg|gränd|stigen|torget|veien|vegen|vei|veg|vej|gade|vænget|stræde|allé|katu|tie|kuja|polku|braut|vegur"
    r"|stræti|ova|ská|cká|iela"
)
_MIDDLE_KINDS = (
    r"stra(?:ss|ß)e|str\.?|weg|platz|allee|gasse|u\.|utca|[uú]t|[uú]tja|tér|krt\.|rkp\.|cesta|ulica|tee|gate"
    r"|vei|vej|terrasse|caddesi|sokak"
)
_UNIT = r"(?i:apt|apartment|suite|ste|unit|flat|floor|fl|room|bldg|building|кв)\.? ?#?[A-Z]?\d{1,5}[A-Za-z]?\b"
_COMPASS = r"(?:(?:north|south)(?:east|west)?|east|west)"
_LOWER_NAME = rf"(?:{_COMPASS} )?(?:(?:[a-z]+ ){{1,2}}|\d+(?:st|nd|rd|th) )"

_STREETS = (
    rf"\b{_NUMBER},? (?:{_WORD} ){{1,4}}(?i:{_KINDS})\b"
    r"(?: (?:[NSEW](?i:(?:or|ou)th(?:east|west)?|[ae]st)|[NS]?[EW]?)\b)?(?: \d{1,3}\b)?",
    rf"\b{_NUMBER} {_LOWER_NAME}(?:{_PLAIN_KINDS})\b(?: {_COMPASS}\b)?",
    rf"\b{_NUMBER} {_LOWER_NAME}(?:{_KINDS})\.?(?: {_COMPASS})?,(?: [a-z]+){{1,3}},? [a-z]{{2}} \d{{5}}\b",
    rf"\b(?:(?i:{_FIRST_KINDS})\.?|Via) {_WORDS},? (?:n[º°o]\.? ?)?{_NUMBER}",
    rf"\b{_NUMBER},? (?:bis,? )?(?:(?i:{_FIRST_KINDS})\.?|Via) {_WORDS}",
    rf"\b(?:rue|avenida|calle|r[uú]a|piazza|viale|trg|ul\.)(?: {_ANY_WORD}){{1,4}},? {_NUMBER}",
    rf"(?:{_WORD} )?{_LETTER}(?:{_LETTER}|-){{2,}}(?:{_ENDINGS}) {_NUMBER}",
    rf"{_WORDS} (?i:{_MIDDLE_KINDS}) (?:No:? ?)?{_NUMBER}",
    rf"(?:\b{_NUMBER} ){{0,2}}{_WORDS}(?: {_NUMBER}(?: {_WORDS})?)?\.?,?[\s>?]+{_UNIT}",
    r"\b(?:Apt\.? \d{1,5}[A-Z]?|Suite \d{3,5})\b"
    r"|(?i:\b(?:p\.? ?o\.? box|postfach|postb(?:us|ox|oks)|apartado) \d+|\b(?:psc|unit) \d+,? box \d+"
    r"|\b(?:(?:us[ns]s?|usnv|uscgc) \S+\s+)?[adf]po a[aep] \d{5})",
    rf"(?:\b{_NUMBER}|\bOne|{_WORD} (?:Cottage|House|Farm),) {_WORDS}(?: {_NUMBER})?,\s{_WORDS},?"
    rf" (?:[A-Z]{{2}} \d{{5}}|(?:NSW|VIC|QLD) \d{{4}}|[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}})\b",
    rf"(?:\A|[\n\"]|\b(?:at|to|in|is|on|with) )(\d{{3,6}} {_WORDS} \d{{1,4}})(?:,? ?\r?\n|, ){_CAPITAL}",
    rf"(?i:\b(?:the )?(?:corner|intersection) of) (?:{_NUMBER} |[a-z]+\. )?{_WORDS}(?: {_NUMBER}| str)?\.? (?:and"
    rf"|&) (?:{_NUMBER} )?{_WORDS}(?: {_NUMBER})?",
    r"\p{Han}{2,3}[省市]\p{Han}{2,12}[路街道巷]\d+[号號](?:\d+[楼室])*"
    r"|\p{Han}{2,3}[都道府県]\p{Han}{2,12}\d+(?:丁目|-)\d+[番-]\d+号?",
    rf"(?:ул\.|улица|проспект|пр-т|пер\.) {_ANY_WORD}(?: {_ANY_WORD})?,? (?:д\. ?|дом )?{_NUMBER}",
    rf"{_BARE_WORDS} \d{{1,3}}[a-z]?(?:,|,? ?\r?\n) ?(?:[A-Z]{{1,2}}-)?\d{{4,5}}"
    rf" (?:[A-Z]{{2}} )?{_CAPITAL}{_LETTER}{{2,}}",
    r"(?:\p{Hangul}+[시도] )?\p{Hangul}+[구군시] \p{Hangul}+\d*[로길] \d+(?:-\d+)?",
)
_NOT_A_STREET = Pattern(
    r"(?i)\A(?:\d+ (?:the|an?|on|in|of|to|and|or|for|per|by|at|miles?|km|minutes?|hours?|years?|days?|people"
    r"|cars?|[ap]m) "
    r"|(?:19|20)\d\d,|(?:the )?(?:corner|intersection) of the"
    r"|\S*(?:nova|cookie|katie|tootie|activei?|cutie|auntie|sortie|garantie"
    r"|partie|hinweg) \d+\z"
    r"|\d+ \S+ (?:hard|disk|flash|usb|google) drive)"
)
_DATE = Pattern(r"\A\d+ (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:[a-z]*(?:ary|ch|il|e|y|ust|ber))? \d+\z")
_HAS_DIGIT_FIRST = Pattern(rf"(?s)\d.*{_UNIT}|\n[\s>?]*(?i:apt|suite)")

# What goes on after the street: its unit, town, region, postcode and country, on one line or on several.
_POSTCODE = (
    r"(?:\d{3,6}(?:[ -]\d{2,4})?(?: [A-Z]{2})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d"
    r"|\d\d-\d{3})\b"
)
_PLACE = rf"(?:{_POSTCODE} )?{_WORDS}(?: \({_WORD}\))?(?:(?:, [a-z]{{2,3}}|, \d\d)? {_POSTCODE})?|{_POSTCODE}"
_LINE_BREAK = r",?[ \t]*\r?\n[ \t>?*]*(?:\r?\n[ \t>]*)?(?:, ?)?"
_NEXT_PART = Pattern(
    rf"\A(?:\.?(?:,? |(?: {_WORDS})?{_LINE_BREAK})(?:{_UNIT}|#\d+(?:-\d+)?|\d\d?[ºª°] ?[A-Z]?)"
    rf"| {_POSTCODE}|\.?, (?:{_PLACE}))"
)
_AFTER_UNIT = Pattern(rf"\A (?:{_PLACE})")
_ENDS_IN_UNIT = Pattern(rf"{_UNIT}\z")
_NEXT_LINE = Pattern(
    rf"\A\.?{_LINE_BREAK}((?:[a-z]+ )?(?:{_PLACE})(?:,? (?:{_PLACE})){{0,2}}|[a-z]+)(?:[ \t]*[\r\n\"]|[.?]|\z)"
)
_POSTCODE_LINE = Pattern(rf"\A\.?{_LINE_BREAK}(?:(?:{_PLACE}),? (?:[a-z]{{2,3}} |{_WORD} |\d\d )?)?\d{{4,6}}\b")
_NUMBERS_BEFORE = Pattern(rf"(?:\b\d{{1,6}} |{_UNIT},? ){{1,3}}\z")
_LOWER_WORD = re.compile(rb"[a-z\x80-\xff]+")
_MOST_PARTS = 6
_FIRST_WORDS = 20  # bytes

ADDRESS_FIELD = (
    r"(?i:(?:street|home|mailing|postal|billing|shipping|delivery|residential)[ _.-]?addr(?:ess)?"
    r"|addr(?:ess)?[ _.-]?(?:line)?[ _.-]?[12]"
    r"|line_?1|address|street|adresse|anschrift|direcci[oó]n|indirizzo|endere[cç]o|adres|адрес|地址|住所|주소)"
)
_CUE = (
    rf"{WORD_START}{ADDRESS_FIELD}(?:[\"'*\]]{{0,3}}[ \t]*[:=][\s*]*[\"']?|>| (?:is|to|with|as):?\s+)"
    r"|(?i:\b(?:(?:li[vf]e[sd]?|living|resid(?:es?|ing)|located|office is|arrived"
    r"|meet(?: me| us)?|off|stay(?:ing)?) (?:at|on|in)"
    r"|(?:moved?|moving|sent|send(?: it)?|ship(?:ped)?(?: it)?|deliver(?:ed)?(?: it)?|mail(?:ed)?(?: it)?"
    r"|relocated|drive|take me|directions) to|(?:moved?|moving|pick(?:ed)? (?:\w+ )?up) (?:from|at)"
    r"|wohne in) )"
)
_CUED_STREET = Pattern(rf"\A(?:(?:{_NUMBER},? ){{1,2}}{_WORDS}(?: {_NUMBER})?|{_WORDS},? {_NUMBER})")
_LOWER_STREET = Pattern(rf"\A{_NUMBER} {_LOWER_NAME}(?:drive|dr|court|ct|place|way|close|circle|square)\b")
_FIELD_VALUE = Pattern(r"\A(?:[^\"'<>\n|=:@\\]|'[A-Za-z]){5,120}")
_IS_STREET = Pattern(r"\d\b.* \pL{3}|\pL{3}.* \d|\p{Han}{4}|\p{Hangul}{2}")
_NOT_CUED_STREET = Pattern(
    r"(?i)\b(?:[ap]\.?m|jan(?:uary)?|feb(?:ruary)?|march|april|may|june|july|august|(?:sept|nov|dec)ember"
    r"|october|\w+day"
    r"|version|step|page|line|chapter|level|gate|room|windows|python|port|bytes?|bits?|0x\w+)\b|\d\.\d|[(){}]"
)
_NAME = rf"{_CAPITAL}[a-z\x{{df}}-\x{{24f}}\x{{3ac}}-\x{{3ce}}-]{{2,}}"
_BETWEEN_NUMBERS = rf"\b(?:[03-9]\d{{2,4}}|[12]\d\d(?:\d\d)?) {_NAME}(?: {_NAME}){{0,2}} \d{{1,4}}\b"
_AFTER_PREPOSITION = rf"\b(?:is|are|be|me|us|it|enter|him|her|them) (?:on|at|to) ({_NAME}(?: {_NAME})? \d{{2,4}})\b"
_GOES_ON = Pattern(r"\A[.,:/-]\d")
_NAMED_KIND = r"(?:Street|St|Avenue|Ave|Road|Rd|Lane|Drive|Boulevard|Blvd)\b"
_WITH_DIRECTION = r"\b\d{2,5} (?:[NSEW]\.?|North|South|East|West) "
_LINES = r"[\"']line[\"']: ?\["  # as in FHIR
_STREET_FIELD = r"(?i:street(?:_?name)?|stra(?:ss|ß)e)[\"']: ?[\"']"


def _capitalised(text: bytes) -> bytes:
    """A text that was typed without capitals, with one on each word that can only be a name."""
    if not text[:_FIRST_WORDS].islower():
        return text
    return _LOWER_WORD.sub(lambda word: word[0] if word_of(word[0]).is_ordinary else word[0].capitalize(), text)


def _whole(text: bytes, start: int, end: int) -> Found:
    """The street with all that goes with it."""
    if numbers := _NUMBERS_BEFORE.search(before(text, start, 32)):
        start -= numbers[1] - numbers[0]
    is_lower = text[start:end].islower()
    for _ in range(_MOST_PARTS):
        following = text[end : end + 120]
        following = _capitalised(following) if is_lower else following
        part = _NEXT_PART.search(following) or _NEXT_LINE.search(following) or _POSTCODE_LINE.search(following)
        if not part and _ENDS_IN_UNIT.occurs_in(text[max(start, end - 20) : end]):
            part = _AFTER_UNIT.search(following)
        if not part or following[part[1] : part[1] + 1] in (b":", b"@"):
            break
        # A full stop may end an abbreviation, but also the sentence.
        sentence_end = following.find(b". ", 8, part[1]) if not following[: part[1]][-1:].isdigit() else -1
        end += part[1] if sentence_end < 0 else sentence_end
    return start, start + len(text[start:end].rstrip(b". ")), CUED


def _street(text: bytes, start: int, end: int) -> Found:
    written = text[start:end]
    is_inside = text[start - 1 : start] in (b".", b"$", b":", b",") and text[start - 2 : start - 1].isdigit()
    return (
        None if is_inside or _DATE.occurs_in(written) or _NOT_A_STREET.occurs_in(written) else _whole(text, start, end)
    )


def _with_unit(text: bytes, start: int, end: int) -> Found:
    """ "Conference Room 4" has no number of a house."""
    return _street(text, start, end) if _HAS_DIGIT_FIRST.occurs_in(text[start:end]) else None


def _after_cue(text: bytes, _: int, start: int) -> Found:
    window, length = text[start : start + 160], 0
    if text[start - 1] in b"\"'>" or before(text, start, 8).rstrip().endswith(b":"):
        value = window[: (_FIELD_VALUE.search(window) or (0, 0))[1]].partition(b". ")[0].rstrip()
        length = len(value) if _IS_STREET.occurs_in(value) else 0
    elif street := _LOWER_STREET.search(window) or _CUED_STREET.search(_capitalised(window)):
        sentence_end = window.find(b". ", 8, street[1]) if window[:1].isdigit() else -1
        length = street[1] if sentence_end < 0 else sentence_end
    return _whole(text, start, start + length) if length and not _NOT_CUED_STREET.occurs_in(window[:length]) else None


def _named_street(text: bytes, start: int, end: int) -> Found:
    """With no word for "street" and no cue, the name must be one that no dictionary has."""
    words = [word_of(word) for word in text[start:end].split() if not word[:1].isdigit()]
    is_foreign = any(word.is_unknown or word.is_family_alone for word in words) and not words[-1].is_famous
    is_measure = _GOES_ON.occurs_in(text[end : end + 2]) or _NOT_CUED_STREET.occurs_in(text[start:end])
    return _street(text, start, end) if is_foreign and not is_measure else None


def _on_street(text: bytes, start: int, end: int) -> Found:
    return None if is_well_known(text[start:end]) else _whole(text, start, end)


def _in_column(text: bytes, start: int, end: int) -> Found:
    return (start, end, CUED) if _IS_STREET.occurs_in(text[start:end]) else None


# Each form, with the word that a text must have before the form is looked for.
_SCREENS = (
    rf" (?i:{_KINDS})\b",
    rf" (?:{_PLAIN_KINDS})\b",
    r" [a-z]{2} \d{5}\b",
    rf"\b(?:(?i:{_FIRST_KINDS})\.?|Via) (?:{_LINK} |[dl]['’]|{_CAPITAL})",
    rf"\d,? (?:bis,? )?(?:(?i:{_FIRST_KINDS})\.?|Via) ",
    r"\b(?:rue|avenida|calle|r[uú]a|piazza|viale|trg|ul\.) ",
    rf"(?:{_ENDINGS}) \d",
    rf" (?i:{_MIDDLE_KINDS}) (?:No:? ?)?\d",
    rf"\s{_UNIT}",
    r"(?i:(?:box|postfach|postb(?:us|oks)|apartado|po a[aep]|apt\.?|suite) \d)",
    r" (?:[A-Z]{2} \d{5}|(?:NSW|VIC|QLD) \d{4}|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2})\b",
    rf"[a-z] \d{{1,4}}(?:,? ?\r?\n|, ){_CAPITAL}",
    "(?i:(?:corner|intersection) of) ",
    r"[路街道巷]\d|[都府県区]",
    r"(?:ул\.|улица|проспект|пр-т|пер\.) ",
    rf"\d[a-z]?(?:,|\n) ?(?:[A-Z]{{1,2}}-)?\d{{4,5}} {_CAPITAL}",
    r"[로길] \d",
)
RULES = [
    *(
        Rule("STREET_ADDRESS", form, _with_unit if form.endswith(_UNIT) else _street, screen=screen)
        for form, screen in zip(_STREETS, _SCREENS, strict=True)
    ),
    Rule("STREET_ADDRESS", _CUE, _after_cue, screen=_CUE),
    Rule("STREET_ADDRESS", _BETWEEN_NUMBERS, _named_street, screen=rf"\b\d{{3,5}} {_CAPITAL}"),
    Rule("STREET_ADDRESS", _AFTER_PREPOSITION, _named_street, screen=rf" (?:on|at|to) {_CAPITAL}\S+ (?:\S+ )?\d"),
    Rule("STREET_ADDRESS", rf"({_WITH_DIRECTION}{_NAME}), {_NAME}", _street, screen=_WITH_DIRECTION),
    Rule("STREET_ADDRESS", rf"{_LINES}\s*[\"']({_NUMBER} {_WORDS})[\"']", _street, screen=_LINES),
    Rule("STREET_ADDRESS", rf"{_STREET_FIELD}({_WORDS})[\"']", _whole, screen=_STREET_FIELD),
    Rule("STREET_ADDRESS", rf"\bon ((?:{_WORD} ){{1,3}}{_NAMED_KIND})", _on_street, screen=rf"[a-z] {_NAMED_KIND}"),
    ColumnRule(
        "STREET_ADDRESS", r"[\pL\d][^\"|\r]*[\pL\d]", _in_column, screen=ADDRESS_FIELD, cue="", heading=ADDRESS_FIELD
    ),
]
