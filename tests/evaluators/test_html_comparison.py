import pytest

from tests.support.guarding import OneGuard

PAGE = '<html><body><h1 class="a b" id=t>Hello, world!</h1><p>One two</p></body></html>'


@pytest.mark.parametrize(
    ("html", "score"),
    [
        (PAGE, 1.0),
        ("<!DOCTYPE html><HTML>\n<body><!-- <b>x</b> --><h1 id='t' class='b a'> Hello,  world! </h1><p>One two", 1.0),
        (f"```html\n{PAGE}\n```", 1.0),
        (PAGE.replace("Hello, world!", "Bye").replace("One two", "Three"), 0.5),
        ("<table><tr><td>Other</td></tr></table>", 0.0),
    ],
)
def test_similarity(html, score):
    verdict = OneGuard("html-comparison")(html, fields={"html2": PAGE})
    assert (verdict.result, verdict.status) == ({"similarity_score": score}, "PASSED" if score == 1 else "FAILED")
