import re
import shutil
import sys
from pathlib import Path

import pytest

import spanguard
from spanguard.common.errors import UsageError
from spanguard.config.loader import load_settings
from spanguard.evaluators.registry import find_evaluator
from spanguard.genai.from_values import interaction_from
from spanguard.guards.policy_set import PolicySet
from tests.support.guarding import OneGuard
from tests.support.proxy import run

ROOT = Path(__file__).parents[2]

TYPED = """
from pydantic import BaseModel
from spanguard.config.policies import Condition
from spanguard.evaluators.base import Evaluation, Evaluator

class check(Evaluator):
    class Result(BaseModel):
        size: int
    pass_when = Condition(field="size", lte=3)
    def evaluate(self, subject):
        return Evaluation(self.Result(size=len(subject.inputs["text"])))
"""


@pytest.fixture
def guard_of(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def build(source, options=None, file="checks", **guard):
        (tmp_path / f"{file}.py").write_text(source)
        return OneGuard(f"{file}:check", options, config={"source": tmp_path / "spanguard.yaml"}, **guard)

    return build


def test_the_documented_example(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    page = (ROOT / "docs/custom-evaluators.md").read_text()
    example = Path(shutil.copy(ROOT / "examples/own_checks.py", tmp_path)).read_text()
    assert example in page and len(example.splitlines()) < 20
    (tmp_path / "spanguard.yaml").write_text(re.search("```yaml\n(.*?)```", page, re.DOTALL)[1])
    (policy,) = PolicySet(load_settings(tmp_path / "spanguard.yaml")).policies.values()
    assert policy.run(interaction_from(output="Yes [1], and so [2].")).status == "PASSED"
    failed = policy.run(interaction_from(output="Yes [1].")).guards[0]
    assert (failed.status, failed.score, failed.explanation) == ("FAILED", 1, "1 sources are cited")


@pytest.mark.parametrize(
    "source",
    [
        "def check(text): return len(text) <= 3",
        "def check(output, limit=3): return limit / len(output)",
        "async def check(answer): return {'pass': len(answer) <= 3}",
        "class check:\n def __init__(self, limit: int = 3): self.limit = limit\n"
        " def __call__(self, text): return len(text) <= self.limit",
        TYPED,
        "check = lambda s: len(s) <= 3",
        "def check(content, /, limit=3): return len(content) <= limit",
    ],
    ids=["bool", "score", "async", "class", "evaluator", "any name", "positional only"],
)
def test_shapes(guard_of, source):
    guard = guard_of(source)
    assert (guard("Yes").status, guard("Certainly").status, guard.policy.lane) == ("PASSED", "FAILED", "slow")


def test_other_parameters_are_given_fields_and_any_result_field_can_decide(guard_of):
    guard = guard_of("def check(output, sku): return {'n': output.count(sku)}", pass_when={"field": "n", "gte": 1})
    assert guard("A-7", fields={"sku": "A-7"}).status == "PASSED"
    assert guard("A-7").skip_reason == "missing_field:sku"


def test_a_lone_input_is_the_text_unless_a_field_has_its_name(guard_of):
    guard = guard_of("def check(sku): return sku == 'A-7'")
    assert [guard("B-1").status, guard("B-1", fields={"sku": "A-7"}).status] == ["FAILED", "PASSED"]
    assert spanguard.check([lambda s: "secret" not in s], output="a secret").action == "replace"


def test_a_file_may_share_a_librarys_name_and_is_read_again_when_edited(guard_of):
    assert guard_of("def check(text): return True", file="json")("a").status == "PASSED"
    assert guard_of("def check(text): return 0.0", file="json")("a").status == "FAILED"


@pytest.mark.parametrize(
    "body", ["return None", "return float('nan')", "return {'ok': 1}", "raise SystemExit", "1 / 0"]
)
def test_a_mistake_is_an_error(guard_of, body):
    assert guard_of(f"def check(text): {body}")("a").status == "ERROR"


def test_what_it_raises_is_masked(guard_of):
    password = "Tr4il-" + "mix-88"
    verdict = guard_of("def check(text): raise ValueError('saw ' + text[15:27])")(
        f"postgres://svc:{password}@db.test/a"
    )
    assert verdict.error_message.startswith("saw ") and password not in repr(verdict)


def test_one_that_hangs_harms_no_other_guard(guard_of, tmp_path):
    guard_of("import time\ndef check(text):\n while True: time.sleep(0.01)")
    file = tmp_path / "spanguard.yaml"
    file.write_text("policies: {p: {guards: [{evaluator: 'checks:check', timeout: 100ms}, {evaluator: word-count}]}}")
    verdict = PolicySet(load_settings(file)).policies["p"].run(interaction_from(output="Hi"))
    assert [guard.status for guard in verdict.guards] == ["ERROR", "PASSED"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("def check(:", {}, "SyntaxError"),
        ("import no_such_library", {}, "no_such_library"),
        ("checked = 1", {}, "checks has no 'check'; did you mean 'checked'"),
        ("check = 1", {}, "not a function"),
        ("class check: pass", {}, "__call__"),
        ("class check:\n def __init__(self): 1 / 0\n def __call__(self, text): pass", {}, "did not start"),
        ("def check(text, *, limit: int): pass", {"limt": 1}, "did you mean 'limit'"),
        ("def check(text, *, limit: int): pass", {"limit": "many"}, "integer"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(guard_of, source, options, message):
    with pytest.raises(UsageError, match=message):
        guard_of(source, options)


def test_only_a_config_may_name_an_import_path():
    with pytest.raises(UsageError, match="unknown evaluator"):
        find_evaluator("textwrap:dedent")


def test_entry_points(tmp_path):
    (tmp_path / "acme.py").write_text('def polite(text):\n    "Looks for please."\n    return "please" in text')
    (record := tmp_path / "acme-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[spanguard.evaluators]\npolite = acme:polite\nbroken = acme:gone\n")
    done = run("evaluators", env={"PYTHONPATH": str(tmp_path)})
    assert re.search(r"polite +slow +Looks for please\.", done.stdout)
    assert "cannot load the evaluator 'broken'" in done.stderr


def test_a_class_keeps_its_own_slug(guard_of):
    source = TYPED.replace('"])))', '"])), None, f"says {self.slug}")') + '    slug = "size"\n'
    assert guard_of(source)("long").explanation == "says size"
