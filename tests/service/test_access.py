import ssl
from types import SimpleNamespace

import grpc
import httpx
import pytest
import trustme

from spanguard.otlp.schema import GRPC_SERVICES
from tests.support import spans
from tests.support.sink import Sink


@pytest.fixture
def pems(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    files = SimpleNamespace(ca=tmp_path / "ca.pem", cert=tmp_path / "cert.pem", key=tmp_path / "key.pem")
    authority.cert_pem.write_to_path(files.ca)
    issued.cert_chain_pems[0].write_to_path(files.cert)
    issued.private_key_pem.write_to_path(files.key)
    return files


def test_mutual_tls_in_and_out(pems, start_proxy):
    identity = {"cert_file": pems.cert, "key_file": pems.key}
    with Sink(tls=(pems.cert, pems.key, pems.ca)) as sink:
        exporters = {
            "web": {"endpoint": sink.http_url, "tls": {"ca_file": pems.ca, **identity}},
            "rpc": {"endpoint": sink.grpc_url, "protocol": "grpc", "tls": {"ca_file": pems.ca, **identity}},
            "distrusting": {"endpoint": sink.http_url, "tls": identity},
        }
        proxy = start_proxy({"receivers": {"tls": {**identity, "client_ca_file": pems.ca}}, "exporters": exporters})

        def post(with_certificate):
            context = ssl.create_default_context(cafile=pems.ca)
            if with_certificate:
                context.load_cert_chain(pems.cert, pems.key)
            url, headers = proxy.http_url.replace("http", "https"), {"content-type": "application/x-protobuf"}
            httpx.post(f"{url}/v1/traces", content=spans.traces(spans.span()), headers=headers, verify=context)

        def export(*files):
            credentials = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
            with grpc.secure_channel(proxy.grpc_address, credentials) as channel:
                channel.unary_unary(f"/{GRPC_SERVICES['traces']}/Export")(spans.traces(spans.span()), timeout=30)

        with pytest.raises(httpx.TransportError):
            post(with_certificate=False)
        with pytest.raises(grpc.RpcError):
            export(pems.ca)
        post(with_certificate=True)
        export(pems.ca, pems.key, pems.cert)
        sink.wait_for(lambda _: len(sink.spans()) == 4)
        proxy.wait_for_log("CERTIFICATE_VERIFY_FAILED")
        assert proxy.metric("delivered_items_total", destination="distrusting") == 0


def test_receivers_take_only_known_tokens_and_secrets_stay_out_of_the_log(sink, start_proxy):
    endpoint = sink.http_url.replace("//", "//user:url-secret@")
    config = {"receivers": {"tokens": ["old-secret", "${env:TOKEN}"]}, "log": {"level": "debug"}}
    proxy = start_proxy(config, "--forward", endpoint, env={"TOKEN": "new-secret"})
    body = spans.traces(spans.span())
    for headers in ({}, {"authorization": "Bearer guess"}, {"authorization": "new-secret"}):
        assert proxy.post(body, headers=headers).status_code == 401
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            proxy.export(body, metadata=list(headers.items()))
    proxy.send(body, headers={"Authorization": "Bearer old-secret"})
    proxy.export(body, metadata=[("authorization", "bearer new-secret")])
    proxy.stop()
    assert len(sink.spans()) == 2
    assert sink.requests[0].headers["authorization"].startswith("Basic ")
    assert "-secret" not in proxy.log()


def test_the_standard_variables_give_a_destination(sink, start_proxy):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{sink.http_url}/otlp/", "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%2Cb"}
    start_proxy(env=variables).send(spans.traces(spans.span()))
    (request,) = sink.wait_for(lambda _: sink.requests)
    assert (request.path, request.headers["x-key"], request.headers["content-encoding"]) == (
        "/otlp/v1/traces",
        "a,b",
        "gzip",
    )
