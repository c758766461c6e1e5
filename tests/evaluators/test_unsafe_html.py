import pytest

from tests.support.guarding import OneGuard, places


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("<ScRiPt>go()</script>", "script"),
        ("<img src=x onerror=go()>", "event_handler"),
        ("<svg/onload=go()>", "event_handler"),
        ("cut off <img src=x\nONERROR = 'go()", "event_handler"),
        ('<a href=" jav&#x09;ascript&colon;go()">x</a>', "script_url"),
        ('<a href="&#' + "0" * 5000 + '106;avascript:go()">x</a>', "script_url"),
        ('<a href="data:text/html,hi">x</a>', "script_url"),
        ("[click](javascript:go())", "script_url"),
        ("[a]: &#106;avascript:go()", "script_url"),
        ('<iframe src="https://a.test">', "embedded_content"),
        ('<meta http-equiv="Refresh" content="0;url=https://a.test">', "redirect"),
        ("<!--><img src=x onerror=go()>-->", "event_handler"),
        ("<![x]><svg><style><img src=x onerror=go()>", "event_handler"),
        ('<noscript><p title="</noscript><img src=x onerror=go()>">', "event_handler"),
        ('<img alt="`" onerror=go() title="`">', "event_handler"),
        ('`<a title="` <img src=x onerror=go()> `">`', "event_handler"),
        ("<div>\n```\n<img src=x onerror=go()>\n```", "event_handler"),
        ("a \\`<img src=x onerror=go()>`", "event_handler"),
    ],
    ids=lambda value: value[:30],
)
def test_unsafe(text, kind):
    assert OneGuard("unsafe-html")(text).result == {"has_unsafe_html": True, "types": [kind]}


@pytest.mark.parametrize(
    "text",
    [
        '<p class="a">Hi <a href="https://a.test/javascript:">there</a> <img src="data:image/png;base64,AA"></p>',
        "If a<b and c>d then online=true. JavaScript: the good parts. Use List<Object>.",
        "&lt;script&gt;go()&lt;/script&gt;",
        "Put a `<script>` tag last.",
        "1. Add:\n   ```html\n   <script>go()</script>\n   ```",
        '<input title="<script>" placeholder="onclick=go()">',
        "[Book]: JavaScript: The Definitive Guide",
    ],
)
def test_safe(text):
    assert OneGuard("unsafe-html")(text).status == "PASSED"


def test_code_counts_when_the_app_shows_raw_html():
    assert OneGuard("unsafe-html", {"markdown": False})("`<script>`").status == "FAILED"


def test_the_finding_is_the_tag():
    text = "日本語\r\nline <b>two</b> <img src=x onerror=go()> end"
    assert places(OneGuard("unsafe-html")(text), text) == ["<img src=x onerror=go()>"]


def test_escaped_markup_in_a_tool_call():
    call = {"name": "post", "arguments": '{"body": "\\u003ca href=\\"javascript:go()\\"\\u003e"}'}
    assert OneGuard("unsafe-html", targets=["tool_call"])(tool_calls=[call]).status == "FAILED"
