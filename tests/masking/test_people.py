"""Names, street addresses and birth dates in GenAI content."""

import json
import re

import pytest

from spanguard.config.masking import MaskSettings
from spanguard.detectors.rules import Hit
from spanguard.masking.export import RequestMasker
from spanguard.masking.masker import default_masker, mask_text
from tests.masking.test_content import spans_of
from tests.support.spans import attributes, llm_span, span, traces

mask = default_masker(content=True).mask

MARKED = {
    "PERSON": [
        '{"first_name": "«oluwaseun»", "lastName": "«Hill»", "name": "get_weather"}',
        "{'customer_name': '«王小明»', 'product': 'Desk Lamp'}",
        "Name: «Tariq Oyelaran»\nPlan: Gold",
        "id,first_name,last_name\n7,«Rain»,«Summer»",
        "INSERT INTO people (id, last_name) VALUES (7, '«Stone»')",
        "my name is «priyanka raghavan» and my order is late",
        "I, «JOHN ALBERT SMITH», declare. Patient: «DOE, JANE»",
        "hey this is «kevin» from accounting",
        "«Priya» and «Rajesh» will join.",
        '{"name": {"first": "«Sky»", "last": "«Stone»"}, "pet": {"name": "«李明»", "age": 3}}',
        "我叫«张伟»，谢谢",
        "Ich heiße «Wiebke Oltmanns».",
        "Please ask Dr. «Okonjo» about it.",
        "Dear «Ingrid»,\nit shipped.\nBest regards,\n«Marek Wisniewski»",
        "Yesterday «Maria de la Cruz» and «Peter J. O'Neill» signed it.",
        "Book a table for «Will Green». Nurse «Adaeze» and «Omar al-Rashid» come too.",
        "Passenger «OKAFOR/GRACE», with «Xiu Ying Tan» and «Luis DeLuca Jr».",
        '{"customer": "«محمد علي»"}',
        "«王伟»先生，您好",
        "«김민수»님",
        '{"name": [{"family": "«Zorvath»", "given": ["«Qilo»"]}], "font": {"family": "Arial"}}',
        "first_name=«qilo»&last_name=«zorvath»",
        "dn: uid=q\nsn: «Zorvath»\n",
        "My name is «Imre Zorvath». Booked for «ZORVATH», found by «zorvath» as user zorvath_17.",
        "Bitte schicken Sie die Rechnung an «Jürgen Oltmanns» und an Frau «Kowalczuk».",
        "Ayer hablé con «Lucía Fernández» y con «Javier» de la factura.",
        "Merci de rappeler «Camille Lefebvre» pour le dossier.",
        "Mrs. «Ada Quarrington» called. Tell «Quarrington» that it is ready.",
    ],
    "STREET_ADDRESS": [
        "Send it to «742 Evergreen Terrace, Apt 4B, Springfield, IL 62704». Thanks!",
        "«221B Baker Street\nLondon NW1 6XE»\nPhone: none",
        "i live at «18 willow lane» now",
        "is «230 east 8th street» near «600 12th Avenue South» or «26 greenbriar drive, savannah, ga 31419»?",
        "its «12 oak court apt 4» or «8 elm close, leeds ls1 4ap», not «27 victoria gardens, london»",
        "ship it to «1200 n lake shore dr chicago il 60610» today",
        "«221B Baker Street London NW1 6XE» or «8 Elm Close, Leeds LS1 4AP»",
        "j'habite au «10 rue de la paix, paris»",
        "a taxi to «692 kuuse 53 apt. 641, grubbenvorst, netherlands 04020» please",
        "Bitte an die «Lindenstraße 14, 10969 Berlin».",
        "au «12 rue de Rivoli, 75004 Paris»",
        "a «Calle de Alcalá 45, 28014 Madrid»",
        "Ship to «5 Elm Ct». It is urgent.",
        "«北京市朝阳区建国路88号»。",
        "«P.O. Box 255, Nuuk» is the one",
        "«1234 NW 5TH ST»",
        "It is «500 W Madison, Chicago».",
        '{"line": ["«534 Erewhon»"]}',
        "to «Nørrebrogade 12, 2200 København»",
        "«서울시 강남구 테헤란로 152»",
        '{"line1": "«9 Wattle Cres»", "street": "«Obere Au»"}',
        '{"address1": "«Obere Au 3»", "status": "open"}',
        "try «8 sunset drive unit 4» or «12 wheel drive apt 2» or «12 Tennis Court Road»",
        "«4 Wheel Drive, Springfield, IL 62704»",
        "It says «18 Kimball Court, Burlington» or «77 Golden State Drive, Fresno» or «3 Green Belt Drive, Tulsa»",
        "It says «410 Wagon Wheel Drive, Reno, Nevada» or «40 Network Drive, Burlington, MA»",
        "«12B Via Roma»",
        "«Obere Au 3\r\n10969 Berlin»",
        "«北海道函館市末広町4丁目19番1号»",
    ],
    "BIRTH_DATE": [
        '{"dob": "«1984-03-05»", "created": "2024-03-05"}',
        "I was born on «March 5th, 1984».",
        "Date of birth (DD/MM/YYYY): «05/03/1984»",
        "Geburtsdatum: «5. März 1984»",
        "My birthday is «March 5th», DOB «05MAR1984»",
        "«03/05/1984» is her date of birth",
        '{"dob": {"day": "«2»", "month": "«1»", "year": "«1980»"}, "exp": {"year": "2030"}}',
        "plan|birth_date\ngold|«1984-03-05»",
    ],
}
ORDINARY = [
    "Will you mark the invoice as paid? May is fine. Grant access to the Sales Team.",
    "Albert Einstein and Isaac Newton explained gravity at Princeton University in New York.",
    "Thomas Jefferson never saw Buenos Aires or Wall Street, nor did Henry VIII.",
    "Bitte geben Sie die Länge an. Der Drucker hat nicht genug Speicher für die Optionen.",
    "Esta opción no está soportada. Indica si el archivo está dañado.",
    "Le fichier est vide ou il a été créé avant la mise à jour.",
    "Kunde inte läsa filen. Denna rad är tom från början.",
    "Install Visual Studio Code, then open the Command Palette.",
    "class UserProfile(BaseModel):\n    first_name: str\n    last_name = models.CharField()\n    address: Address",
    '{"name": "Wireless Earbuds", "address": "0x7ffd5e3c", "ip_address": "10.0.0.7", "city": "Lyon"}',
    "It is a 2 hour drive, 5 miles down the road. Meet at 10 AM in Conference Room 4.",
    "its a 2 hour drive, then a 3 step loop runs in 10000 ms. a 5 minute walk, sadly. the test suite 2 is flat 0",
    "we need 2 nvme drive, ec2 8gb. a 4 wheel drive, toyota or nissan. in 2020 supreme court, roberts wrote it",
    "1. install it with apt. 2. run it",
    "2 ssd drive unit 4",
    "swap 1 hard drive room 3, 24 sata drive unit 4 and 6 servo drive unit 2",
    "got 2 failed drive unit 4, so ship 2 replacement drive building 7",
    "4 SSD Drives Unit 2, then 2 ssd drive. unit 4 is full",
    "Order 2 USB Drive and 1 External Hard Drive for the 4 Wheel Drive.",
    "book 2 tennis court building 4, or 1 large common room 12",
    "it has a 3 step loop unit 4 and a 2 tb drive, samsung.",
    "    address: An integer representation of an IPv4 IP address",
    "Fly from San Francisco to St. Louis on March 5, 2024.",
]


@pytest.mark.parametrize(("type", "marked"), [(type, each) for type, texts in MARKED.items() for each in texts])
def test_it_is_masked_in_text_and_in_json(type, marked):
    text, expected = re.sub("[«»]", "", marked), re.sub("«[^»]*»", f"[masked:{type}]", marked)
    assert mask(text) == expected
    assert json.loads(mask(json.dumps({"content": text}))) == {"content": expected}


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert mask(text) == text


def test_a_combining_mark_alone_is_no_word():
    assert (
        mask("i live at 18 willow lane, 5\u03360\u0336 it was")
        == "i live at [masked:STREET_ADDRESS], 5\u03360\u0336 it was"
    )


def masked_spans(*spans, names=None, **settings):
    return spans_of(RequestMasker(MaskSettings(**settings), names=names).mask("traces", traces(*spans)))


def test_names_are_masked_only_in_genai_content():
    ordinary = span("Maria Lopez", {"owner": "Maria Lopez"})
    left, chat = masked_spans(ordinary, llm_span("I am Maria Lopez", values={"gen_ai.agent.name": "Maria"}))
    assert left == ordinary
    assert attributes(chat)["gen_ai.agent.name"] == "Maria"
    assert "I am [masked:PERSON]" in attributes(chat)["gen_ai.input.messages"]
    assert mask_text("I am Maria Lopez") == "I am Maria Lopez"
    assert "Maria" in str(masked_spans(llm_span("I am Maria Lopez"), entities=["PII", "SECRETS", "ADDRESS"]))


def test_a_name_is_masked_wherever_its_trace_repeats_it():
    chat = llm_span('{"last_name": "Zorvath"}', "Booked for the Zorvath party.")
    tool = {"gen_ai.tool.call.arguments": '{"q": "the Zorvath party"}'}
    left = masked_spans(chat, span("book", tool, trace_id=chat.trace_id), span("book", tool))
    assert ["Zorvath" in str(each) for each in left] == [False, False, True]


def test_a_short_error_message_loses_a_name_of_its_call():
    (chat,) = masked_spans(llm_span("My name is Imre Zorvath", status={"message": "KeyError: Zorvath"}))
    assert chat.status.message == "KeyError: [masked:PERSON]"


def test_a_token_classifier_adds_to_the_rules():
    def names(text):
        return [Hit(*each.span(), "PERSON", 0.9) for each in re.finditer("zoë", text)]

    (chat,) = masked_spans(llm_span('é "ask zoë"\nnow'), names=names)
    assert (
        json.loads(attributes(chat)["gen_ai.input.messages"])[0]["parts"][0]["content"]
        == 'é "ask [masked:PERSON]"\nnow'
    )
