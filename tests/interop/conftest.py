import contextlib

import pytest
import yaml

from benchmarks.harness.processes import collector
from tests.support.examples import EXAMPLES, stand_in_variables


@pytest.fixture(params=["grpc", "http"])
def protocol(request):
    return request.param


@pytest.fixture
def start_collector():
    """`start_collector(file, exporters, edit)` runs an example with the real Collector.

    `exporters` must give local settings for every exporter in the file, so no test can reach a real host.
    """

    def start(file, exporters, edit=lambda config: None):
        text = (EXAMPLES / "collector" / file).read_text()
        config = yaml.safe_load(text)
        for name, settings in config["exporters"].items():
            settings.update(exporters[name])
        edit(config)
        return stack.enter_context(collector(config, stand_in_variables(text)))

    with contextlib.ExitStack() as stack:
        yield start
