"""What each vendor example puts on the wire. A local sink stands in for the vendor's host."""

from urllib.parse import urlsplit

import pytest
import yaml

from tests.support.examples import EXAMPLES, stand_in_variables
from tests.support.spans import llm_span, traces

pytestmark = pytest.mark.interop

GRPC = ""  # the sink records no path for it
LANGFUSE_HEADERS = {"authorization": "Basic value-of-LANGFUSE_AUTH", "x-langfuse-ingestion-version": "4"}


@pytest.mark.parametrize(
    ("vendor", "path", "headers"),
    [
        ("tempo", GRPC, {"x-scope-orgid": "team-a"}),
        ("datadog", GRPC, {}),
        ("honeycomb", "/v1/traces", {"x-honeycomb-team": "value-of-HONEYCOMB_API_KEY"}),
        ("langfuse", "/api/public/otel/v1/traces", LANGFUSE_HEADERS),
    ],
)
def test_spans_and_results_use_the_vendors_path_and_headers(start_proxy, sink, vendor, path, headers):
    text = (EXAMPLES / f"spanguard/{vendor}.yaml").read_text()
    config = yaml.safe_load(text)
    [exporter] = config["exporters"].values()
    url = urlsplit(exporter["endpoint"])
    if url.port == 4317:
        exporter |= {"endpoint": sink.grpc_url, "protocol": "grpc"}
    else:
        exporter["endpoint"] = sink.http_url + url.path
    proxy = start_proxy(config, env=stand_in_variables(text))

    proxy.send(traces(llm_span()), headers={"x-scope-orgid": "team-a"})

    sink.wait_for(lambda _: len(sink.spans()) == 2)
    for request in sink.requests:
        assert request.path == path
        assert headers.items() <= request.headers.items()
