"""A capitalised word, as a part that a name may have."""

from functools import cache, lru_cache
from typing import NamedTuple

from spanguard.detectors.people.lexicon import Kind, folded, kind_of

# Latin, Greek and Cyrillic letters in UTF-8. `re` finds all runs in one call, and cannot backtrack here.
UPPER = rb"(?:[A-Z]|\xc3[\x80-\x9e]|[\xc4\xc5\xc8][\x80-\xbf]|\xce[\x86-\xa9]|\xd0[\x80-\xaf])"
LOWER = rb"(?:[a-z]++|[\xc3-\xc9\xce-\xd1][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf])"
# The score of a name that nothing vouches for. Unlike a cued one, it is not looked for elsewhere in the call.
GUESSED = 0.75
LONGEST_UNCAPITALISED = 600  # bytes; a longer text with no capitals is data or code


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Some list has each of these as a name, but a text nearly always means something else by it.
_NEVER = listed("""
    the an and or but if of in on at to by for from with as is are was be do so no not my me we us he she it you your
    his her our their they them this that these those there here who what when where why how can all any one each some
    hi hello hey dear thanks thank please yes ok okay mr mrs ms miss dr prof sir madam madame mister herr frau sr jr
    monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat feb mar apr aug sep sept oct nov
    dec january february march july september october november december christmas easter halloween english american
    french german spanish chinese japanese italian russian indian british european african asian latin greek arabic
    korean mexican canadian irish muslim jewish roman thai dutch swiss western user customer assistant agent team
    support admin system bot unknown anonymous none null true false name email phone address subject date world
    everyone sales service manager hiring python java ruby rust google amazon microsoft apple facebook twitter github
    linux android ai api id der die das ein eine el la los las les un una une il
""")
# Given names that more often stand for a place, a product or a month when they are alone.
_NOT_ALONE = listed("""
    christian april may june jan jun august paris london sydney berlin madison austin dallas houston orlando phoenix
    denver florence victoria adelaide geneva vienna milan roma sofia lima athena carolina dakota savannah charlotte
    alexandria cleveland boston brooklyn chelsea lincoln washington hamilton kingston alexa siri claude tesla mercedes
    ada pascal django kafka jenkins cassandra hugo jupiter mars venus neptune saturn apollo zeus asia africa america
    europa santa jesus buddha allah shakespeare disney nike tex sha md bin abs del sen mac ide val ini
    arial cinderella forbes nino frodo hermione gandalf yoda pinocchio aladdin tarzan hercules odysseus romeo juliet
    orion atlas thor odin loki ares hera isis nova luna aurora zion sierra sahara valencia kia lexus chanel armani
""")
# With one of these, a run of capitalised words names a place, a firm or a thing.
_BEFORE_THINGS = listed("""
    san saint st santa sao fort lake mount mt port cape hotel new los las rio hurricane the
""")
_AFTER_THINGS = listed("""
    university college school institute hospital museum library center centre foundation inc ltd llc corp corporation
    company group bank street st road rd avenue ave drive boulevard square park gardens bridge river lake island
    islands valley beach bay falls city county airport station hotel resort inn restaurant cafe bistro theatre theater
    tower palace castle church cathedral award awards prize day festival cup act theorem algorithm effect syndrome
    disease empire dynasty sea ocean desert mountains national state stadium rentals suites
""")
PARTICLES = listed("""
    van von der den de del della da das dos di du la le el al bin ibn ben ter ten zu af y
""")
_FAMILY_ENDINGS = tuple(listed("ova eva ov iev yev vic ski ska sky czyk enko sson sen nen dottir escu poulos oglu"))
# Those whom people ask about most, and whose name the lexicon lacks or holds to be a common one.
_PUBLIC_FIGURES = frozenset(
    name.replace("_", " ").encode()
    for name in listed("""
        Bill_Gates Steve_Jobs Elon_Musk Jeff_Bezos Mark_Zuckerberg Warren_Buffett Tim_Cook Isaac_Newton Charles_Darwin
        Marie_Curie Stephen_Hawking Alan_Turing Thomas_Edison Henry_Ford Adam_Smith Karl_Marx George_Washington
        Abraham_Lincoln Thomas_Jefferson Benjamin_Franklin Martin_Luther_King Rosa_Parks Joe_Biden Donald_Trump
        John_F._Kennedy Winston_Churchill Jane_Austen Charles_Dickens Mark_Twain Stephen_King Harper_Lee
        F._Scott_Fitzgerald Agatha_Christie Ian_Fleming Harry_Potter James_Bond Sherlock_Holmes Robin_Hood Walt_Disney
        Taylor_Swift Michael_Jackson Michael_Jordan Tom_Hanks Tom_Cruise Neil_Armstrong Leonardo_da_Vinci
        Vincent_van_Gogh Serena_Williams Lionel_Messi Monte_Carlo
    """)
)
# A dictionary has these in lower case too, but with a capital they are people.
_MOSTLY_NAMES = listed("""
    doe john bob tom mike jack peter harry henry jimmy billy bobby terry jerry tony joe nick maria anna sally molly
    jenny josh ted ken carol martin victor roger ralph lee jay rick tommy johnny patty laura smith jane eve alice
    brad sherry leon
    donna glen earl carl timothy sophia gene marc joey charlie sam dan jake hazel holly heather robin sheila veronica
""")
_ALPHABETS_END = "\u0250"  # of the Latin one, for which alone there is a dictionary


class NamePart(NamedTuple):
    is_initial: bool = False
    is_particle: bool = False
    can_be_name: bool = False  # where the text says that a name follows
    is_given: bool = False
    may_be_given: bool = False  # as "Hope" is, which is mostly a word
    is_usual_given: bool = False
    may_be_family: bool = False
    is_frequent_family: bool = False
    is_given_alone: bool = False  # it means a person with no other word beside it
    is_given_in_any_case: bool = False
    is_family: bool = False
    is_family_alone: bool = False
    is_unknown: bool = False  # no dictionary has it
    is_ordinary: bool = False
    is_famous: bool = False  # a dictionary has it, and few people do
    starts_thing: bool = False
    ends_thing: bool = False


@lru_cache(maxsize=1 << 12)
def is_well_known(name: bytes) -> bool:
    """Whether these words name a public figure, a place or a thing."""
    phrase = name.replace(b" ", b"_").decode(errors="replace")
    return name in _PUBLIC_FIGURES or (b" " in name and bool(kind_of(phrase)))


@cache
def _shared(word: NamePart) -> NamePart:
    """There are few distinct ones, so the cache below holds no copies."""
    return word


@lru_cache(maxsize=1 << 14)
def word_of(written: bytes) -> NamePart:
    return _shared(_word_of(written))


def _word_of(written: bytes) -> NamePart:
    text = written.decode(errors="replace").rstrip(".")
    plain = folded(text)
    if not plain:  # as of a combining mark on a digit
        return NamePart()
    if len(plain) == 1 and plain != "y":
        return NamePart(is_initial=True)
    thing = {"starts_thing": plain in _BEFORE_THINGS, "ends_thing": plain in _AFTER_THINGS}
    if text in PARTICLES or text.lower() in _NEVER:
        return NamePart(is_particle=plain in PARTICLES, is_ordinary=True, **thing)
    parts = [kind_of(part) for part in plain.replace("'", "").replace("’", "").split("-")]
    kind = parts[0] if len(parts) == 1 or all(Kind.WORD not in part for part in parts) else _compound(parts)
    is_ordinary, is_place = Kind.WORD in kind, Kind.PLACE in kind
    is_given = Kind.FREQUENT_GIVEN in kind or (Kind.GIVEN in kind and not is_ordinary and not is_place)
    is_family = Kind.FREQUENT_FAMILY in kind or (
        bool(kind & (Kind.FAMILY | Kind.GIVEN)) and (not is_ordinary or plain in _MOSTLY_NAMES)
    )
    is_clear = (
        bool(kind & (Kind.FREQUENT_GIVEN | Kind.USUAL_GIVEN))
        or (len(plain) > 3 and Kind.PROPER not in kind)
        or kind == Kind.GIVEN | Kind.PROPER
    )
    is_clear_family = Kind.FREQUENT_FAMILY in kind or (kind == Kind.FAMILY and len(plain) > 4)
    may_stand_alone = not is_place and plain not in _NOT_ALONE and (not is_ordinary or plain in _MOSTLY_NAMES)
    return NamePart(
        is_particle=plain in PARTICLES,
        can_be_name=True,
        is_given=is_given,
        may_be_given=is_given or Kind.USUAL_GIVEN in kind,
        is_usual_given=bool(kind & (Kind.FREQUENT_GIVEN | Kind.USUAL_GIVEN)),
        may_be_family=Kind.FAMILY in kind,
        is_frequent_family=Kind.FREQUENT_FAMILY in kind,
        is_given_alone=is_given and is_clear and may_stand_alone,
        is_given_in_any_case=Kind.FREQUENT_GIVEN in kind and may_stand_alone and (not is_ordinary or plain == "john"),
        is_family=is_family,
        is_family_alone=may_stand_alone and (is_clear_family or (not kind and plain.endswith(_FAMILY_ENDINGS))),
        is_unknown=not kind and max(plain) < _ALPHABETS_END,
        is_ordinary=is_ordinary and plain not in _MOSTLY_NAMES,
        is_famous=Kind.PROPER in kind and not kind & (Kind.FAMILY | Kind.WORD | Kind.GIVEN),
        **thing,
    )


def _compound(parts: list[Kind]) -> Kind:
    """`Smith-Jones` is a name, and `Follow-Up` is not."""
    names = Kind.FREQUENT_GIVEN | Kind.FREQUENT_FAMILY
    if all(part & names or Kind.WORD not in part for part in parts):
        return (Kind.FAMILY if all(parts) else Kind(0)) | (parts[0] & Kind.GIVEN)
    return Kind.WORD
