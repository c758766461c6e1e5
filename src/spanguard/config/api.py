"""Settings of the inline check and Traceloop routes."""

from typing import Annotated

from pydantic import ByteSize, Field

from spanguard.config.policies import GuardSettings
from spanguard.config.section import Duration, PathSetting, Section
from spanguard.config.transport import HeaderValue


class ApiSettings(Section):
    token: Annotated[HeaderValue, Field(min_length=1)] | None = None
    max_request_size: ByteSize = Field(ByteSize(4 << 20), gt=0)
    timeout: Duration = Field(30.0, gt=0)
    max_concurrent: int = Field(64, ge=1, le=1024)  # slow checks at once, and as many large ones

    prompts: PathSetting | None = None  # a folder of prompt files
    evaluators: list[GuardSettings] = Field(default_factory=list)  # what the Traceloop routes run, by guard name
    # Association properties for which the Traceloop SDK records content although that is off in the app.
    content_allow_list: list[Annotated[dict[str, str], Field(min_length=1)]] = Field(default_factory=list)
