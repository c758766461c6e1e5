"""An alert's message, as plain JSON or for Slack, and its delivery."""

import html
import threading
from collections.abc import Sequence
from urllib.parse import urlencode, urlsplit

from spanguard.common.display import counted
from spanguard.common.json_type import Json
from spanguard.common.retry_after import retry_after_seconds
from spanguard.config.console import AlertSettings
from spanguard.model.wording import place, subject
from spanguard.store.records import FACETS

MESSAGE_VERSION = 1
_MOST_GROUPS = 20
_EVIDENCE_LENGTH = 300
_TIMEOUT = 10.0
_LONGEST_WAIT = 3600.0


def message(name: str, alert: AlertSettings, groups: Sequence[Json], console_url: str, now: float) -> Json:
    if alert.failure_rate is None:
        count = sum(group["count"] for group in groups)
        or_above = "" if alert.severity == "high" else " or above"
        summary = f"{counted(count, 'new finding')} of {alert.severity} severity{or_above}"
    else:
        summary = f"{counted(len(groups), 'guard')} failing {alert.failure_rate * 100:g}% of calls or more"
    shown = [group | _links(group, console_url) for group in groups[:_MOST_GROUPS]]
    left_out = len(groups) - len(shown)
    if alert.format == "slack":
        return _for_slack(f"spanguard: {summary}", shown, left_out)
    return {
        "version": MESSAGE_VERSION,
        "alert": name,
        "trigger": "findings" if alert.failure_rate is None else "failure_rate",
        "at": int(now),
        "summary": summary,
        "groups": shown,
        "groups_left_out": left_out,
    }


def _links(group: Json, console_url: str) -> Json:
    """`url` shows the latest finding of a group, and `list_url` all of them."""
    if urlsplit(console_url).hostname in (None, "0.0.0.0", "::"):  # no browser could follow them
        return {"url": None, "list_url": None}
    view = {name: group[name] for name in (*FACETS, "since") if group.get(name)}
    listed = f"{console_url}/findings?{urlencode(view | {'grouped': 'false'})}"
    return {"url": f"{console_url}/findings/{group['finding']}" if "finding" in group else listed, "list_url": listed}


def _for_slack(title: str, groups: Sequence[Json], left_out: int) -> Json:
    """Span text goes only into plain-text blocks, with Slack's three control characters escaped."""
    blocks: list[Json] = [{"type": "header", "text": {"type": "plain_text", "text": title}}]
    for group in groups:
        text = f"{group['guard']} (policy {group['policy']}) in {group['service'] or 'an unnamed service'}: "
        if "finding" in group:
            what = subject(group["evaluator"], group["guard"], group["type"])
            what += f" in {place(group['target'], group['tool'])}"
            text += f"{group['count']} × {what}\n{group['evidence'][:_EVIDENCE_LENGTH]}"
        else:
            text += f"{group['failed']} of {group['checks']} calls failed ({group['failure_rate']:.1%})"
        blocks.append(_plain_section(text))
        if group["url"]:
            link = f"<{html.escape(group['url'], quote=False)}|Open in the console>"
            if group.get("count", 1) > 1:
                link += f" · <{html.escape(group['list_url'], quote=False)}|All {group['count']} findings>"
            blocks.append({"type": "context", "elements": [{"type": "mrkdwn", "text": link}]})
    if left_out:
        blocks.append(_plain_section(f"and {left_out} more"))
    return {"text": title, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


def _plain_section(text: str) -> Json:
    return {"type": "section", "text": {"type": "plain_text", "text": html.escape(text, quote=False), "emoji": False}}


class WebhookRequest(threading.Thread):
    """One attempt, on a daemon thread so that a silent webhook holds up neither the store nor shutdown."""

    def __init__(self, alert: AlertSettings, body: Json) -> None:
        super().__init__(name="alert", daemon=True)
        self._alert, self._body = alert, body
        self.problem = "interrupted"  # empty once delivered; never holds the URL
        self.retry_after = 0.0

    def run(self) -> None:
        import httpx

        headers = {name: value.get_secret_value() for name, value in self._alert.headers.items()}
        url = self._alert.webhook.get_secret_value()
        try:
            with httpx.stream("POST", url, json=self._body, headers=headers, timeout=_TIMEOUT) as response:
                self.problem = "" if response.is_success else f"the webhook answered {response.status_code}"
                self.retry_after = min(retry_after_seconds(response.headers.get("retry-after")), _LONGEST_WAIT)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            self.problem = f"the webhook could not be reached ({type(error).__name__})"
