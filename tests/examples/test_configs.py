"""The spanguard configs in collector-config/, those inside Kubernetes manifests included."""

import pytest
import yaml

from spanguard.cli.validate import command as validate
from tests.support.examples import EXAMPLES, stand_in_variables


def configs():
    for path in sorted((EXAMPLES / "spanguard").iterdir()):
        yield path, path.read_text()
    for path in sorted((EXAMPLES / "kubernetes").iterdir()):
        [config_map] = [each for each in yaml.safe_load_all(path.read_text()) if each["kind"] == "ConfigMap"]
        yield path, config_map["data"]["config.yaml"]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=f"{path.parent.name}/{path.name}", marks=[pytest.mark.kafka] * (path.stem == "kafka"))
        for path, text in configs()
    ],
)
def test_validate_accepts_it(text, tmp_path, monkeypatch, capsys):
    for name, value in stand_in_variables(text).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "config.yaml").write_text(text)

    validate(tmp_path / "config.yaml")

    assert "is valid" in capsys.readouterr().out
