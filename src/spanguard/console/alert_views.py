"""The data of the alerts page."""

from pydantic import Field

from spanguard.alerts.rules import alert_states
from spanguard.common.errors import NotFoundError
from spanguard.common.json_type import Json
from spanguard.config.section import Duration, Section
from spanguard.config.validation import validated
from spanguard.console.page_request import PageRequest


class _Mute(Section):
    duration: Duration = Field(gt=0, le=90 * 86400)
    service: str = Field("", max_length=200)
    policy: str = Field("", max_length=200)
    guard: str = Field("", max_length=200)


def alerts(request: PageRequest) -> Json:
    return {
        "alerts": alert_states(request.store, request.backend.settings.alerts, request.now),
        "mutes": request.store.alerts.mutes(request.now),
        "choices": request.store.findings.filter_choices(),
    }


def mute(request: PageRequest) -> Json:
    asked = validated(_Mute, dict(request.given))
    until = round(request.now + asked.duration)
    return {"id": request.store.alerts.mute(asked.service, asked.policy, asked.guard, until), "until": until}


def end_mute(request: PageRequest) -> Json:
    """The page's button, which has done its job if the mute has ended already."""
    request.store.alerts.unmute(request.number("id") or 0)
    return {}


def unmute(request: PageRequest) -> Json:
    if not request.store.alerts.unmute(request.number("id") or 0):
        raise NotFoundError("There is no such mute. It may have expired.")
    return {}
