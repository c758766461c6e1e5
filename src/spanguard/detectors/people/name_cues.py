"""The fields and words that announce a person's name."""

from spanguard.detectors.context import before
from spanguard.detectors.patterns import WORD_START, Pattern

REACH = 48  # bytes, within which a cue begins

ROLES = (
    r"customer|client|patient|passenger|guest|employee|student|member|applicant|candidate|author|owner|holder"
    r"|cardholder"
    r"|sender|recipient|contact|attendee|participant|assignee|reporter|reviewer|manager|signer|witness|tenant"
    r"|buyer|seller"
    r"|beneficiary|insured|payee|payer|guardian|parent|spouse|doctor|physician|driver|traveller|traveler|person"
    r"|nurse|officer|detective|judge|attorney|lawyer|teacher|coach|technician|supervisor|subscriber|borrower|claimant"
    r"|plaintiff|defendant|policyholder|resident|visitor|caller|requester|approver|organi[sz]er|interviewer"
)
_RELATIVES = (
    r"wife|husband|partner|son|daughter|kid|child|mother|father|mom|mum|dad|brother|sister|aunt|uncle|cousin|friend"
    r"|grand(?:ma|pa|mother|father|son|daughter)|colleague|coworker|boss|neighbou?r|landlord|girlfriend"
    r"|boyfriend|fianc[ée]e?"
)
_FOREIGN_FIELD = (
    r"pr[ée]nom|nom de famille|apellidos?|nombre completo|cognome|sobrenome|voornaam|achternaam|nazwisko"
    r"|фамилия|фио|姓名|氏名|성명"
)
NAME_FIELD = (
    rf"(?i:(?:first|last|middle|given|family|full|maiden|legal|real|sur|fore|billing|shipping|{ROLES})"
    rf"[ _.-]?names?|[fl]name|vorname|nachname|familienname|{_FOREIGN_FIELD})"
)
_SIGN = r"""[\"'*\]]{0,3}[ \t]*(?:[:=：]|=>)[ \t*]*\[?[ \t]*[\"']?"""
_TITLE = (
    r"(?:Mrs?|Ms|Mx|Dr|Prof|Sra?|Srta|Mme|Mlle|Dott|Rev|Sgt|Capt)\.?|Miss|Mister|Madame?|Monsieur|Herrn?|Frau"
    r"|Señora?|Sir|Professor|Doctor"
)

# Whatever follows these is a name. Each pattern ends where the name begins.
FIELD = rf"{WORD_START}{NAME_FIELD}(?:{_SIGN}|>)|[a-z](?:First|Last|Full)Name{_SIGN}"
_SURE = (
    rf"\b(?:{_TITLE}) +|(?i:\b(?:mrs?|ms|dr)\. "
    r"|\b(?:(?:my|his|her|their|[a-z]+['’]s|first|last|full|maiden|family) name(?: is| was|['’]s)|surname is|calls? me"
    r"|your (?:[a-z]+ )?name\?|name on the [a-z]+(?: is|\?)|ich hei(?:ß|ss)e|mein name ist|je m['’]appelle"
    r"|mon nom est|me llamo"
    r"|mi nombre es|mi chiamo|meu nome é|mijn naam is|ik heet|nazywam się|jag heter):?\s+(?:user: )?|меня зовут )"
)
# A name follows these if a dictionary does not know its words better.
_LIKELY = (
    rf"(?i:{WORD_START}(?:(?:{ROLES})s?|user|from|to|cc|attn|by|signature|display[ _]?name|user[ _]?name){_SIGN}"
    r"|\b(?:dear|hi|hello|hey|thanks|thank you|good (?:morning|afternoon|evening)|hallo|liebe[r]?|hola|bonjour"
    r"|ciao),? "
    r"|\b(?:regards|sincerely(?: yours)?|best|cheers|wishes|thanks|yours(?: truly| faithfully)?|love|grüßen?"
    r"|cordialement),?\s*\n\s*"
    rf"|\b(?:(?:{_RELATIVES})(?:['’]s name| is)?,?|(?:{ROLES}),?|i am|i['’]m|named|starring"
    r"|says|said|asked|told|wrote|tell|ask|remind|invite|thank|congratulate|introduce|senator|president|minister"
    r"|(?:signed|written|sent|submitted|prepared|approved|reviewed|directed|reported|opened|filed|booked|requested"
    r"|handled|treated|referred|witnessed) by|(?:spoke|speak|talk"
    r"|talked|meet|met|meeting"
    r"|up|appointment) (?:with|to)|on behalf of|assigned to|belongs to|married to|name(?: is)?|attention) )"
)
# Products and files have names too.
_POSSIBLE = rf"(?i:(?:\b|_)(?:name|nom|nombre|nome|naam|имя)s?(?:{_SIGN}|>))"

_ENDS_IN_SURE = Pattern(rf"(?:{_SURE})\z")
LIKELY = Pattern(rf"(?:{_LIKELY})\z")
ANY = Pattern(f"{_SURE}|{_LIKELY}|{_POSSIBLE}")
# What only a person does or has.
AFTER = Pattern(
    r"\A(?:,? (?:said|says|asked|told|wrote|replied|explained|lives|lived|works (?:at|as|for)|was born|is an? \d+.year"
    r"|called|emailed|phoned|signed|who (?:is|was|lives|works)|aged? \d|here[,.]|speaking|Jr|Sr|MD|PhD|Esq)\b"
    r"|-(?:san|sama|sensei|ji)\b"
    rf"|['’]s (?:{_RELATIVES}|birthday|email|phone|address|account|order|appointment|interview|salary|resume)\b"
    r"| [<(][\w.+-]+@)"
)


def is_introduced(text: bytes, start: int) -> bool:
    """Whether a sure cue ends here."""
    return _ENDS_IN_SURE.occurs_in(before(text, start, REACH))
