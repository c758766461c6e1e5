"""Settings of the inline check and Traceloop routes."""

from pydantic import SecretStr

from spanguard.config.section import Section


class ApiSettings(Section):
    token: SecretStr | None = None
