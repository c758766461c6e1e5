"""The main flows, in Chromium, against a real `spanguard serve`."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.console import ATTACK, CARD, EMAIL
from tests.support.spans import llm_span, traces
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
SHORT = {"name": "short", "evaluator": "word-count", "pass_when": {"lte": 5}}
CONFIG = {"policies": {"main": {"guards": ["pii-detector", "prompt-injection", SHORT]}}}


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on the PATH; run make browser-test"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content security policy or a request to another host."""
    problems = []
    with browser.new_context(timezone_id="Asia/Tokyo", permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or problems.append(sent.url))
        yield page
    assert problems == []


def fill(proxy, *spans, service="shop"):
    overview = f"{proxy.console_url}/api/v1/overview"
    expected = proxy.client.get(overview).json()["calls"] + len(spans)
    proxy.send(traces(*spans, service=service))
    wait_for(lambda: proxy.client.get(overview).json()["calls"] == expected)


def test_an_empty_console_comes_alive_without_a_reload(start_proxy, page):
    proxy = start_proxy(CONFIG)
    page.goto(proxy.console_url)
    expect(page.get_by_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={proxy.http_url}")).to_be_visible()

    fill(proxy, *(llm_span(answer="word " * count) for count in (2, 4, 6, 8)))
    expect(page.get_by_role("link", name=re.compile("^Failure rate"))).to_contain_text("50%")

    slider = page.get_by_role("slider", name="Threshold of short in main")
    slider.focus()
    while slider.get_attribute("aria-valuetext") != "6":
        page.keyboard.press("ArrowRight")
    expect(page.locator(".threshold output")).to_contain_text("25% (1 of 4)")

    page.get_by_role("link", name="Findings", exact=True).click()
    fill(proxy, llm_span(CARD))
    expect(page.get_by_role("link", name="pii-detector · CREDIT_CARD")).to_be_visible()


def test_filter_review_export_and_mute(start_proxy, page):
    proxy = start_proxy(CONFIG)
    fill(proxy, llm_span(f"<img src=x onerror=alert(1)> {EMAIL}"), llm_span(CARD), llm_span(CARD))
    page.goto(f"{proxy.console_url}/findings")
    expect(page.get_by_role("link", name="2 times")).to_be_visible()

    page.get_by_label("Severity").select_option("low")
    expect(page).to_have_url(re.compile(r"\?period=24h&severity=low$"))
    expect(page.get_by_label("Severity")).to_be_focused()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 2

    page.get_by_role("link", name="pii-detector · EMAIL").click()
    expect(page.locator("blockquote")).to_have_text("<img src=x onerror=alert(1)> [masked:EMAIL]")
    expect(page.locator(".waterfall li")).to_have_count(4)
    expect(page.locator("time")).not_to_contain_text("UTC")
    page.get_by_role("button", name="False alarm").click()
    expect(page.get_by_role("button", name="False alarm", pressed=True)).to_be_visible()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "allow_fingerprints" in page.evaluate("navigator.clipboard.readText()")

    page.get_by_role("link", name="Mute alerts like this").click()
    page.get_by_role("button", name="Mute").click()
    expect(page.get_by_role("row", name=re.compile("shop main pii-detector"))).to_be_visible()
    page.get_by_role("button", name="End now").click()
    expect(page.get_by_role("button", name="End now")).to_have_count(0)


def test_sign_in_and_try_a_text(start_proxy, page):
    proxy = start_proxy(CONFIG | {"console": {"token": "open-up"}})
    page.goto(f"{proxy.console_url}/try")
    for token in ("wrong", "open-up"):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_count(int(token == "wrong"))

    page.get_by_role("button", name="Check").click()
    expect(page.locator("#verdict")).to_contain_text("Give some text")
    page.get_by_label("User input").fill(ATTACK)
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_role("heading", name="prompt-injection Failed")).to_be_visible()
    expect(page.get_by_role("heading", name="pii-detector Passed")).to_be_visible()
    expect(page.get_by_label("User input")).to_have_value(ATTACK)


def test_every_page_fits_a_phone_and_follows_the_colour_scheme(start_proxy, page):
    proxy = start_proxy(CONFIG)
    long = {"gen_ai.request.model": "m" * 300, "gen_ai.usage.input_tokens": 9}
    fill(proxy, llm_span("x" * 500 + " " + CARD, values=long), llm_span(None, None), service="s" * 300)
    finding = proxy.client.get(f"{proxy.console_url}/api/v1/findings").json()["findings"][0]
    page.set_viewport_size({"width": 360, "height": 700})
    details = (f"findings/{finding['id']}", f"traces/{finding['trace_id']}")
    for path in ("", "findings", "coverage", "cost", "alerts", "try", *details):
        assert page.goto(f"{proxy.console_url}/{path}").ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
