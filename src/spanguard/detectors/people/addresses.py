"""Street addresses, known by their grammar or by their field."""

import re
from collections.abc import Iterator

from spanguard.detectors.context import before
from spanguard.detectors.patterns import WORD_START, Pattern, Span
from spanguard.detectors.people.words import LONGEST_UNCAPITALISED, NamePart, is_well_known, word_of
from spanguard.detectors.rules import CUED, Found, Hit, Rule, Validator, run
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
_COMPASS = r"(?:(?:north|south)(?:east|west)?|east|west|[ns][ew])"
_LOWER_NAME = rf"(?:{_COMPASS} |[nsew] )?(?:(?:[a-z]+ ){{1,2}}|\d+(?:st|nd|rd|th) )"

_TELLING_POSTCODE = r"(?:[A-Z]{2} \d{5}|(?:NSW|VIC|QLD) \d{4}|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2})\b"
# Other than "id", "in" and "or".
_US_STATE = (
    r"(?:a[klrz]|c[aot]|d[ce]|fl|ga|hi|i[al]|k[sy]|la|m[adeinost]|n[cdehjmvy]|o[hk]|pa|ri|s[cd]|t[nx]|ut|v[at]|w[aivy])"
)
_LOWER_POSTCODE = rf"\b(?:{_US_STATE} \d{{5}}|[a-z]{{1,2}}\d[a-z\d]? \d[a-z]{{2}})\b"

_NOT_A_STREET = Pattern(
    r"(?i)\A(?:\d+ (?:the|an?|on|in|of|to|and|or|for|per|by|at|miles?|km|minutes?|hours?|years?|days?|people"
    r"|cars?|[ap]m) "
    r"|(?:19|20)\d\d,|(?:the )?(?:corner|intersection) of the"
    r"|\S*(?:nova|cookie|katie|tootie|activei?|cutie|auntie|sortie|garantie"
    r"|partie|hinweg) \d+\z)"
)
# A count of things, as in "2 ssd drive unit 4". A street may bear such a name, which a flat, state or postcode shows.
_THINGS = Pattern(
    r"(?i)\b(?:(?:hard|dis[ck]|flash|thumb|pen|tape|floppy|optical|solid.state|usb|ssd|hdd|nvme|s?ata|sas|scsi|nas|raid"
    r"|cd|dvd|external|internal|network|backup|boot|spare|google|servo|conveyor|frequency|test|storage|data|server"
    r"|laptop|portable|replacement|failed|faulty|broken|electric|hydraulic"
    r"|(?:\d+|all|two|four|front|rear|conveyor).(?:wheel|motor|belt|chain|gear)) drives?"
    r"|(?:tennis|squash|badminton|padel|(?:basket|volley|pickle|racquet|hand|net|foot)ball|food) courts?"
    r"|(?:for|while|control|feedback|cooling) loop|stack trace"
    rf"|\d+ (?:steps?|inch|[kmgt]b) \w+)(?:\z|,|\.?\s+{_UNIT})|\bcommon room"
)
_HOME = Pattern(
    rf"(?i:\b(?:apt|apartment|flat|suite|ste))\.? ?#?[A-Z]?\d|{_TELLING_POSTCODE}|{_LOWER_POSTCODE}"
    rf"|, {_US_STATE.upper()}\b"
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
    rf"| {_POSTCODE}|(?:\.?,)? {_WORDS},? {_TELLING_POSTCODE}|\.?, (?:{_PLACE}))"
)
_AFTER_UNIT = Pattern(rf"\A (?:{_PLACE})")
_ENDS_IN_UNIT = Pattern(rf"{_UNIT}\z")
_NEXT_LINE = Pattern(
    rf"\A\.?{_LINE_BREAK}((?:[a-z]+ )?(?:{_PLACE})(?:,? (?:{_PLACE})){{0,2}}|[a-z]+)(?:[ \t]*[\r\n\"]|[.?]|\z)"
)
_POSTCODE_LINE = Pattern(rf"\A\.?{_LINE_BREAK}(?:(?:{_PLACE}),? (?:[a-z]{{2,3}} |{_WORD} |\d\d )?)?\d{{4,6}}\b")
_NUMBERS_BEFORE = Pattern(rf"(?:\b\d{{1,6}} |{_UNIT},? ){{1,3}}\z")
_LOWER_WORD = re.compile(rb"[a-z\x80-\xff]+")
_LOWER_POSTCODES = re.compile(_LOWER_POSTCODE.encode())
_PLAIN_STREET = Pattern(rf"\A\S+ {_LOWER_NAME}(?:{_PLAIN_KINDS})\b(?: {_COMPASS}\b)?")
_UNIT_OR_POSTCODE = Pattern(
    rf"\A\.?(?:,? {_UNIT}|,(?: [a-z]+){{1,3}},? [a-z]{{2}} \d{{5}}\b|,?(?: [a-z]+){{1,3}},? {_LOWER_POSTCODE})"
)
_TOWN = Pattern(r"\A\.?, ([a-z]+)(?: ?[^\w ]|\z| \d{4})")  # not as in "2 usb drive, samsung or sony"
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
    r"|version|step|page|line|chapter|level|gate|room|windows|python|ipv\d|port|bytes?|bits?|0x\w+)\b|\d\.\d|[(){}]"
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
    text = _LOWER_POSTCODES.sub(lambda postcode: postcode[0].upper(), text)
    return _LOWER_WORD.sub(lambda word: word[0] if word_of(word[0]).is_ordinary else word[0].capitalize(), text)


def _whole(text: bytes, start: int, end: int) -> tuple[int, int, float]:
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
    if is_inside or _DATE.occurs_in(written) or _NOT_A_STREET.occurs_in(written):
        return None
    found = _whole(text, start, end)
    return None if _THINGS.occurs_in(written) and not _HOME.occurs_in(text[found[0] : found[1]]) else found


def _lower_street(text: bytes, start: int, end: int) -> Found:
    """A word such as "drive" or "close" means a street only before a unit, a postcode or a town."""
    following = text[end : end + 64]
    if rest := _UNIT_OR_POSTCODE.search(following):
        return _street(text, start, end + rest[1])
    if (town := _TOWN.search(following)) and _may_be_town(word_of(following[slice(*town)])):
        return _street(text, start, end)
    plain = _PLAIN_STREET.search(text[start:end])
    return _street(text, start, start + plain[1]) if plain else None


def _may_be_town(word: NamePart) -> bool:
    return not (word.is_ordinary or word.is_unknown or word.is_given_alone or word.is_initial)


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


def _form(pattern: str, screen: str, check: Validator = _street) -> Rule:
    return Rule("STREET_ADDRESS", pattern, check, screen=screen)


_ENGLISH_SCREEN = rf" (?i:{_KINDS})\b"
_FIRST_KIND = rf"(?:(?i:{_FIRST_KINDS})\.?|Via)"
_PLAIN_FIRST_KIND = r"\b(?:rue|avenida|calle|r[uú]a|piazza|viale|trg|ul\.)"
_RUSSIAN_KIND = r"(?:ул\.|улица|проспект|пр-т|пер\.) "
_CORNER = r"(?i:\b(?:the )?(?:corner|intersection) of) "
# These also read what was typed in lower case, once its capitals are restored.
_CAPITALISED_FORMS = [
    # Calle de Alcalá 45; 12 rue de Rivoli; Dlouhá ulica 3
    _form(
        rf"\b{_FIRST_KIND} {_WORDS},? (?:n[º°o]\.? ?)?{_NUMBER}", rf"\b{_FIRST_KIND} (?:{_LINK} |[dl]['’]|{_CAPITAL})"
    ),
    _form(rf"\b{_NUMBER},? (?:bis,? )?{_FIRST_KIND} {_WORDS}", rf"\d[A-Za-z]?,? (?:bis,? )?{_FIRST_KIND} "),
    _form(rf"{_WORDS} (?i:{_MIDDLE_KINDS}) (?:No:? ?)?{_NUMBER}", rf" (?i:{_MIDDLE_KINDS}) (?:No:? ?)?\d"),
    # Any name, before a unit or before a town with its postcode
    _form(
        rf"(?:\b{_NUMBER} ){{0,2}}{_WORDS}(?: {_NUMBER}(?: {_WORDS})?)?\.?,?[\s>?]+{_UNIT}",
        rf"[\s>?]{_UNIT}",
        _with_unit,
    ),
    _form(
        rf"(?:\b{_NUMBER}|\bOne|{_WORD} (?:Cottage|House|Farm),) {_WORDS}(?: {_NUMBER})?,\s{_WORDS},?"
        rf" {_TELLING_POSTCODE}",
        f" {_TELLING_POSTCODE}",
    ),
    _form(
        rf"{_BARE_WORDS} \d{{1,3}}[a-z]?(?:,|,? ?\r?\n) ?(?:[A-Z]{{1,2}}-)?\d{{4,5}}"
        rf" (?:[A-Z]{{2}} )?{_CAPITAL}{_LETTER}{{2,}}",
        rf"\d[a-z]?(?:,|,? ?\r?\n) ?(?:[A-Z]{{1,2}}-)?\d{{4,5}} {_CAPITAL}",
    ),
    _form(
        rf"{_CORNER}(?:{_NUMBER} |[a-z]+\. )?{_WORDS}(?: {_NUMBER}| str)?\.? (?:and|&) (?:{_NUMBER} )?{_WORDS}"
        rf"(?: {_NUMBER})?",
        "(?i:(?:corner|intersection) of) ",
    ),
]
_LOWER_SIGN = (
    rf"\b(?:(?:{_FIRST_KINDS})\.? [a-z]|(?:{_MIDDLE_KINDS}) \d|(?:apt|apartment|suite|ste|flat)\.? ?#?\d|corner of "
    rf"|\d, \d{{5}} [a-z]|{_LOWER_POSTCODE})"
)


class _InLowerCase(Rule):
    """Its pattern finds a passage without capitals that has some sign of an address."""

    def find(self, text: bytes, settled: set[Span]) -> Iterator[Hit]:
        for start, end in self.pattern.spans(text):
            if end - start <= LONGEST_UNCAPITALISED:
                for hit in run(_CAPITALISED_FORMS, _capitalised(text[start:end])):
                    yield hit._replace(start=start + hit.start, end=start + hit.end)


RULES = [
    # 221B Baker Street; 18 willow lane; calle mayor 15; Lindenstraße 14
    _form(
        rf"\b{_NUMBER},? (?:{_WORD} ){{1,4}}(?i:{_KINDS})\b"
        r"(?: (?:[NSEW](?i:(?:or|ou)th(?:east|west)?|[ae]st)|[NS][EW]?|[EW])\b(?: \d{1,3}\b)?)?",
        _ENGLISH_SCREEN,
    ),
    _form(rf"\b{_NUMBER} {_LOWER_NAME}(?:{_KINDS})\b(?: {_COMPASS}\b)?", _ENGLISH_SCREEN, _lower_street),
    _form(rf"{_PLAIN_FIRST_KIND}(?: {_ANY_WORD}){{1,4}},? {_NUMBER}", f"{_PLAIN_FIRST_KIND} "),
    _form(rf"(?:{_WORD} )?{_LETTER}(?:{_LETTER}|-){{2,}}(?:{_ENDINGS}) {_NUMBER}", rf"(?:{_ENDINGS}) \d"),
    *_CAPITALISED_FORMS,
    _InLowerCase("STREET_ADDRESS", rf'\b[^A-Z"]*{_LOWER_SIGN}[^A-Z"]*', screen=_LOWER_SIGN),
    # A unit, a box or a military post office alone
    _form(
        r"\b(?:Apt\.? \d{1,5}[A-Z]?|apt\. (?:\d{3,5}|\d+[a-z])|Suite \d{3,5})\b"
        r"|(?i:\b(?:p\.? ?o\.? box|postfach|postb(?:us|ox|oks)|apartado) \d+|\b(?:psc|unit) \d+,? box \d+"
        r"|\b(?:(?:us[ns]s?|usnv|uscgc) \S+\s+)?[adf]po a[aep] \d{5})",
        r"(?i:(?:box|postfach|postb(?:us|oks)|apartado|po a[aep]|apt\.?|suite) \d)",
    ),
    # China and Japan; Russia; Korea
    _form(
        r"\p{Han}{2,3}[省市]\p{Han}{2,12}[路街道巷]\d+[号號](?:\d+[楼室])*"
        r"|\p{Han}{2,3}[都道府県]\p{Han}{2,12}\d+(?:丁目|-)\d+[番-]\d+号?",
        r"[路街道巷]\d|[都府県区]|北海道",
    ),
    _form(rf"{_RUSSIAN_KIND}{_ANY_WORD}(?: {_ANY_WORD})?,? (?:д\. ?|дом )?{_NUMBER}", _RUSSIAN_KIND),
    _form(r"(?:\p{Hangul}+[시도] )?\p{Hangul}+[구군시] \p{Hangul}+\d*[로길] \d+(?:-\d+)?", r"[로길] \d"),
    # With no word for "street"
    _form(
        rf"(?:\A|[\n\"]|\b(?:at|to|in|is|on|with) )(\d{{3,6}} {_WORDS} \d{{1,4}})(?:,? ?\r?\n|, ){_CAPITAL}",
        rf"[a-z] \d{{1,4}}(?:,? ?\r?\n|, ){_CAPITAL}",
    ),
    _form(_CUE, _CUE, _after_cue),
    _form(_BETWEEN_NUMBERS, rf"\b\d{{3,5}} {_CAPITAL}", _named_street),
    _form(_AFTER_PREPOSITION, rf" (?:on|at|to) {_CAPITAL}\S+ (?:\S+ )?\d", _named_street),
    _form(rf"({_WITH_DIRECTION}{_NAME}), {_NAME}", _WITH_DIRECTION),
    _form(rf"{_LINES}\s*[\"']({_NUMBER} {_WORDS})[\"']", _LINES),
    # With no number
    _form(rf"{_STREET_FIELD}({_WORDS})[\"']", _STREET_FIELD, _whole),
    _form(rf"\bon ((?:{_WORD} ){{1,3}}{_NAMED_KIND})", rf"[a-z] {_NAMED_KIND}", _on_street),
    ColumnRule("STREET_ADDRESS", r"[\pL\d][^\"|\r]*[\pL\d]", _in_column, screen=ADDRESS_FIELD, heading=ADDRESS_FIELD),
]
