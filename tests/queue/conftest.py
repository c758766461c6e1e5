import pytest


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    from tests.support.broker import Broker

    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
