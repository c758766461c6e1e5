"""Settings of the console, its store and its alerts."""

from pydantic import SecretStr

from spanguard.config.address import Address
from spanguard.config.section import Section


class ConsoleSettings(Section):
    listen: Address | None = Address("127.0.0.1", 4319)
    token: SecretStr | None = None


class StoreSettings(Section):
    enabled: bool = True


class AlertSettings(Section):
    webhook: SecretStr


class PriceSettings(Section):
    """US dollars per million tokens."""

    input: float
    output: float
