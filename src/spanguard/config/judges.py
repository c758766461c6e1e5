"""Settings of the models that judge."""

from pydantic import SecretStr

from spanguard.config.section import Section


class JudgeSettings(Section):
    base_url: str
    model: str
    api_key: SecretStr | None = None
