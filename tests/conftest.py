import contextlib
import itertools
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

# Before gRPC loads: tests start processes while its threads run.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
# No test reads or writes the user's own data folder.
_state = tempfile.TemporaryDirectory()
os.environ["XDG_STATE_HOME"] = _state.name

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    from tests.support.spans import IDS

    IDS.seed(item.nodeid)


@pytest.fixture
def sink():
    from tests.support.sink import Sink

    with Sink() as running:
        yield running


@pytest.fixture
def start_proxy(tmp_path):
    """`start_proxy(config, *flags)` gives a running Proxy, which is killed after the test."""
    from tests.support.proxy import Proxy

    numbers = itertools.count()
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            Proxy(tmp_path / f"proxy-{next(numbers)}", *arguments, **options)
        )


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    from tests.support.broker import Broker

    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def on_engine(request):
    """`on_engine(config)` gives the config with one of the queue's engines. The test runs once on each."""
    engine = request.getfixturevalue("broker").fleet() if request.param == "kafka" else {"queue": {}}
    return lambda config: engine | config | {"queue": engine["queue"] | config.get("queue", {})}
