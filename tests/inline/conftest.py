import pytest


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """An app finds its config and prompts in its working directory."""
    monkeypatch.chdir(tmp_path)
    for name in ("SPANGUARD_CONFIG", "SPANGUARD_PROMPTS"):
        monkeypatch.delenv(name, raising=False)
