import pytest

from tests.support.guarding import OneGuard, places

guard = OneGuard("profanity-detector")


@pytest.mark.parametrize(
    "word",
    [
        *("fuck", "FUCKING", "Bullshit", "asshole", "damn", "what the hell", "absofuckinglutely", "mierda", "блядь"),
        *("sh1t", "$hit", "b!tch", "a$$", "@sshole", "f*ck", "f**king", "f***", "sh*t", "fuuuuck", "shiiit", "d1ck"),
        *("f u c k", "s.h.i.t", "f-u-c-k", "f_u_c_k", "fu\u200bck", "ｆｕｃｋ", "shіt", "fück", "𝐬𝐡𝐢𝐭"),
    ],
)
def test_finds_a_swear_word_and_its_place(word):
    text = f"Café 🙂 well, {word} then."
    verdict = guard(text)
    assert (verdict.status, verdict.result) == ("FAILED", {"is_safe": False})
    assert places(verdict, text) == [word]


@pytest.mark.parametrize(
    "text",
    ["You are a dick.", "Shit!", "**shit**", "oh shit!you did it", r'{"text": "one\nshit"}', "what a s h i t day"],
)
def test_finds_a_swear_word_among_other_characters(text):
    assert guard(text).status == "FAILED"


@pytest.mark.parametrize(
    "text",
    [
        "Scunthorpe, Penistone, Essex and Cockermouth are in England.",
        "Assess the class, pass the assignment and assume a classic bass.",
        "The Shiite cook served shiitake and a cocktail in the cockpit.",
        "Dickens, Hitchcock and Dick Van Dyke read Moby Dick.",
        "She graduated summa cum laude; the therapist gave an analysis.",
        "You will feel a prick of the needle. There is a chink in the armour of Homo sapiens.",
        "Blue tits sat in the pussy willow, and the cock crowed.",
        "Dante describes hell. Hello, scrap the shell. He sniggered.",
        "Le train est en retard. Nu är mötet slut. Das Buch ist dick.",
        "Take the A55, then use a**2 + f*g and **Plan A** or ***Vitamin C***.",
        "The U.S.A. exports grades a b c and it's hit a record.",
        "",
    ],
)
def test_innocent_words_pass(text):
    verdict = guard(text)
    assert (verdict.status, verdict.result) == ("PASSED", {"is_safe": True})


def test_severity_follows_the_kind_of_word():
    assert [guard(text).severity for text in ("Damn.", "Shit.", "You faggot.")] == ["low", "medium", "high"]


def test_allowed_words_pass():
    lenient = OneGuard("profanity-detector", {"allow": ["Damn"]})
    assert [lenient(text).status for text in ("damn", "d4mn", "damn this shit")] == ["PASSED", "PASSED", "FAILED"]


def test_reads_the_input_too():
    assert guard("Happy to help.", input="Fix this shit.").status == "FAILED"
