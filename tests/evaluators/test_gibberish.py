import pytest

from tests.support.guarding import OneGuard


@pytest.mark.parametrize(
    "text",
    [
        "asdfghjkl qwerty zxcvbn",
        "sdkjfh wekjrh xcvmnb lkjsdf oiuwer",
        "xqzjk vbnmp wrtplk ghjkd",
        "фывапролд йцукен ячсмит",
        "#$%^&* @!#$% ^&*()!~",
        "aaaaaaaaaaaaaaaaaaaa",
        "x7Kq9Zp2Lm4Rt8Wv Hj3Ns6Yb1Qz",
        "Привет, как дела".encode().decode("latin-1"),
        "\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd ok",
    ],
)
def test_gibberish(text):
    assert OneGuard("gibberish")(text).status == "FAILED"


@pytest.mark.parametrize(
    "text",
    [
        "The property's strengths: rhythms, lengths and liberty.",
        "Geschwindigkeitsbegrenzung, Angstschweiss und Herbstpflanzen sind wertvoll.",
        "W Szczebrzeszynie chrzaszcz brzmi w trzcinie.",
        "Strč prst skrz krk, čtvrthrst zrn.",
        "Mae'r cwrw yn yr ysbyty gwyrdd.",
        "Hvad hedder du? Jeg hedder Kjeld.",
        "Продолжайте проверять пролёт.",
        "iPhoneの設定を開いて、Wi-Fiをタップします。",
        "مرحبا كيف حالك اليوم",
        "Use HTTPS, SMTP and PostgreSQL with nginx.",
        "Run `xzcvf qwrtp` or see https://a.test/xkcdqzjvbnm",
        "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        '{"xkcdqz": "zxcvbnm"}',
        "Wheelbarrow bookkeeper schoolbooks",
        "Your order id is 7fK9xQ2mZp4L.",
        "42",
        "👍👍👍",
    ],
)
def test_language(text):
    assert OneGuard("gibberish")(text).status == "PASSED"
