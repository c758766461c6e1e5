import pytest

from spanguard import check
from spanguard.common.errors import UsageError
from spanguard.config.loader import load_settings
from spanguard.config.overrides import Overrides
from spanguard.genai.from_values import interaction_from
from spanguard.guards.fingerprints import KEY_FILE
from spanguard.guards.policy_set import PolicySet
from tests.support.guards import EMAIL


@pytest.fixture(autouse=True)
def no_destination_from_the_environment(monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT", raising=False)


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        path = tmp_path / "guard.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Overrides(path, **flags).load()

    return load


APM = "exporters:\n  apm:\n    endpoint: https://otlp.example.com\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source: other.yaml", "unknown key 'source'"),
        ("unconcealing: ['checks:mine']", "unknown key 'unconcealing'"),
        ("exporter: {}", "unknown key 'exporter'; did you mean 'exporters'?"),
        ("exporters: {apm: {endpont: x}}", "exporters.apm: unknown key 'endpont'; did you mean 'endpoint'?"),
        (APM + "    tls: {cafile: x}", "exporters.apm.tls: unknown key 'cafile'; did you mean 'ca_file'?"),
        (APM + "    mask: {entity: []}", "exporters.apm.mask: unknown key 'entity'; did you mean 'entities'?"),
        (
            "policies: {p: {guards: [{evaluator: pii-detector, target: [input]}]}}",
            "policies.p.guards[0]: unknown key 'target'; did you mean 'targets'?",
        ),
        ("exporters: {apm: {endpoint: 'collector:4317'}}", "exporters.apm.endpoint: write a URL that starts with http"),
        ("exporters:\n  apm:\n", "exporters.apm: should be a mapping"),
        (APM + "    mask:", "'mask' is blank"),
        (APM + "    headers: {version: 1.10}", "headers.version: put quotes around"),
        ("api: &a [*a]", "refers to itself"),
        ("receivers: {grpc: 4317}", "receivers.grpc: write HOST:PORT"),
        ("queue: {max_size: lots}", "queue.max_size: could not parse"),
        ("assembly: {wait: soon}", "assembly.wait: write a duration"),
        (APM + APM, "line 4: 'exporters' stands twice"),
        ("receivers:\n\tgrpc: x", "line 2: YAML is indented with spaces"),
        ("receivers:\xa0{}\nlog: {}", "no-break spaces"),
        ("- a", "should be a mapping"),
        ("log: {}\n---\nlog: {}", "line 2: expected a single document"),
        ("receivers: {4317: grpc}", "receivers: unknown key '4317'"),
        ("receivers: {grpc: 0}", "receivers.grpc: write HOST:PORT"),
        ("exporters: {tls: {endpont: x}}", "exporters.tls: unknown key 'endpont'; did you mean 'endpoint'?"),
        ("receivers: {tokens: ['${env:MY-TOKEN}']}", "write ${env:NAME}"),
        ("data_dir: ~no-such-user/state", "data_dir: there is no home folder"),
        ("log: {}  # \x0c", "has a control character"),
        pytest.param("log: " + "[" * 1000, "nested too deeply", id="deep"),
        (APM + "    headers: {key: '${env:SPANGUARD_UNSET}'}", "SPANGUARD_UNSET is not set"),
        (APM + "    headers: {key: ${env:HOME}}", "put quotes around"),
        ("# caf\xe9\n".encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_file_and_the_key(load, text, message):
    with pytest.raises(UsageError) as error:
        load(text)
    assert message in str(error.value)
    assert "guard.yaml" in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "line",
    [
        "headers: {key=hunter2}",
        "signal_endpoints: {logs: 'http://u:hunter2/x@h'}",
        'headers: {key: "hunter2\\nx"}',
        'headers: "hunter2"',
        "headers: {key: !!int hunter2}",
        "headers: {key: 'hunter2}",
    ],
)
def test_errors_do_not_quote_values(load, line):
    with pytest.raises(UsageError) as error:
        load(f"{APM}    {line}")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_files_as_editors_save_them(load, encode):
    settings = load(encode("# café\n" + APM + "    mask: yes\npolicies:\nresults:\n"))
    assert settings.exporters["apm"].mask is not None
    assert list(settings.policies) == ["default"]


def test_environment_references(load, monkeypatch):
    monkeypatch.setenv("KEY", "k: {0123}\n")
    monkeypatch.setenv("MASK", "true")
    headers = '{a: "Bearer ${env:KEY}", b: "${env:UNSET_NAME:-none}", c: "$${env:KEY}", d: 0123}'
    exporter = load(f"{APM}    headers: {headers}\n    mask: ${{env:MASK}}").exporters["apm"]
    values = [value.get_secret_value() for value in exporter.headers.values()]
    assert values == ["Bearer k: {0123}", "none", "${env:KEY}", "0123"]
    assert exporter.mask is not None


def test_a_merged_key_may_be_overridden_at_any_depth(load):
    settings = load(
        "policies: {a: {guards: [{evaluator: refusal, options: &own {<<: {mask: 1}, mask: 2}}]}}\n"
        "judges: {j: {base_url: 'http://127.0.0.1:1', model: m, extra_body: {<<: *own, stop: null}}}"
    )
    assert settings.judges["j"].extra_body == {"mask": 2, "stop": None}


def test_null_is_a_value_inside_an_option(tmp_path):
    config = tmp_path / "spanguard.yaml"
    options = "{fences: , schema_string: {properties: {error: {const: null}}, default: {content: null}}}"
    config.write_text(f"policies: {{p: {{guards: [{{evaluator: json-validator, options: {options}}}]}}}}")
    allowed = [check("p", config=config, output=text).allowed for text in ('{"error": null}', '{"error": 1}')]
    assert allowed == [True, False]


def test_relative_paths_start_at_the_file(load, tmp_path):
    assert load("data_dir: state").data_dir == tmp_path / "state"


def test_flags_override_the_file(load):
    settings = load(
        APM + "receivers: {grpc: '127.0.0.1:1'}", forward="http://jaeger:4317", mask=True, grpc=":9", http="off"
    )
    assert (str(settings.receivers.grpc), settings.receivers.http) == ("0.0.0.0:9", None)
    assert [(each.place, each.uses_grpc, bool(each.mask)) for each in settings.exporters.values()] == [
        ("http://jaeger:4317", True, True)
    ]


def test_standard_variables_define_a_destination_only_when_there_is_none(load, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://vendor.example")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20YQ==, team = a")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "2500")
    (exporter,) = load("").exporters.values()
    assert (exporter.place, exporter.timeout, exporter.uses_grpc) == ("https://vendor.example", 2.5, False)
    assert {name: value.get_secret_value() for name, value in exporter.headers.items()} == {
        "authorization": "Basic YQ==",
        "team": "a",
    }
    for settings in (load(APM), load("", forward="https://vendor.example")):
        assert [each.headers for each in settings.exporters.values()] == [{}]


def test_a_signals_own_variables_win(load, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "https://vendor.example/in")
    (exporter,) = load("").exporters.values()
    assert (exporter.signals, exporter.signal_endpoints) == (("traces",), {"traces": "https://vendor.example/in"})


def test_an_app_starts_relative_paths_at_the_file_too(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / KEY_FILE).write_text("made-up-key")
    config = tmp_path / "spanguard.yaml"
    config.write_text("data_dir: state")
    [verdict] = PolicySet(load_settings(config)).evaluate([interaction_from(output=EMAIL)])[0].verdicts
    guard = {"evaluator": "pii-detector", "allow_fingerprints": [verdict.guards[0].findings[0].fingerprint]}
    assert check([guard], config=config, output=EMAIL).allowed
