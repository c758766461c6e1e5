import json

from spanguard.masking.masker import Masker, mask_text
from spanguard.masking.numbering import Numbering


def test_equal_values_get_equal_numbers_in_all_texts_of_a_call():
    texts = {"question": "Mail ana@example.com, then bo@example.com", "answer": "Sent to Bo@Example.com"}
    assert Numbering().mask(texts, Masker()) == {
        "question": "Mail [masked:EMAIL#1], then [masked:EMAIL#2]",
        "answer": "Sent to [masked:EMAIL#2]",
    }


def test_json_stays_valid_and_the_values_can_be_put_back():
    numbering, text = Numbering(), '{"név": "é ana@example.com", "card": 4111111111111111}'
    masked = numbering.mask({"text": text}, Masker())["text"]
    assert json.loads(masked) == {"név": "é [masked:EMAIL#1]", "card": "[masked:CREDIT_CARD#1]"}
    assert numbering.originals == {"[masked:EMAIL#1]": "ana@example.com", "[masked:CREDIT_CARD#1]": "4111111111111111"}


def test_a_number_that_the_text_already_has_is_not_given_again():
    masked = Numbering().mask({"text": "ana@example.com is not [masked:EMAIL#1]"}, Masker())
    assert masked == {"text": "[masked:EMAIL#2] is not [masked:EMAIL#1]"}


def test_a_numbered_placeholder_is_not_masked_again():
    text = 'password: [masked:password#1] {"api_key": "[masked:api_key#12]"} x://u:[masked:url_password#1]@db'
    assert mask_text(text) == text


def test_a_judge_can_tell_people_apart():
    texts = {"question": "Did Maria Lopez pay Tom Okafor?", "answer": "Tom Okafor was paid."}
    assert Numbering().mask(texts, Masker(content=True)) == {
        "question": "Did [masked:PERSON#1] pay [masked:PERSON#2]?",
        "answer": "[masked:PERSON#2] was paid.",
    }
