import pytest

from tests.support.judge import ScriptedJudge


@pytest.fixture
def server():
    with ScriptedJudge() as running:
        yield running
