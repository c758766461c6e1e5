import importlib.util
import json
import subprocess
import sys
import typing
from functools import cache
from pathlib import Path

import pytest

from spanguard.cli.catalogue import describe, markdown_page
from spanguard.cli.evaluators import command
from spanguard.evaluators.registry import BUILT_IN, find_evaluator
from tests.support.proxy import run


@cache
def sdk_models(name):
    """The SDK's generated file alone: importing its package takes seconds."""
    folder = Path(importlib.util.find_spec("traceloop.sdk").origin).parent
    spec = importlib.util.spec_from_file_location(f"sdk_{name}", folder / f"generated/evaluators/{name}.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {key.lower(): value for key, value in vars(module).items()}


def test_every_evaluator_of_the_traceloop_sdk_is_here_under_its_names():
    requests, responses = sdk_models("request"), sdk_models("response")
    slugs = {slug.replace("-", ""): slug for slug in BUILT_IN}
    names = [key.removesuffix("input") for key in requests if key.endswith("input")]
    assert len(names) == 35
    for name in names:
        evaluator = find_evaluator(slugs[name])
        assert set(evaluator.inputs) == set(requests[f"{name}input"].model_fields), name
        if config := requests.get(f"{name}configrequest"):
            assert set(config.model_fields) <= set(evaluator.Options.model_fields), name
        for key, field in responses[f"{name}response"].model_fields.items():
            assert evaluator.Result.model_fields[key].annotation in typing.get_args(field.annotation), (name, key)


@pytest.mark.parametrize("slug", BUILT_IN)
def test_an_entry_is_complete(slug):
    entry = describe(slug)
    assert entry.summary.endswith(".")
    assert entry.pass_when["field"] in entry.result or slug == "remote"


def test_the_page_is_current():
    page = Path(__file__).parents[2] / "docs/evaluators.md"
    expected = markdown_page([describe(slug) for slug in sorted(BUILT_IN)])
    assert page.read_text() == expected, "run: spanguard evaluators --format markdown > docs/evaluators.md"


def test_listing_loads_no_model():
    script = (
        "import sys; from spanguard.cli.evaluators import command; command('', 'json');"
        "assert not {'onnxruntime', 'tokenizers', 'huggingface_hub', 'genai_prices'} & set(sys.modules)"
    )
    listed = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert {entry["slug"] for entry in listed} >= set(BUILT_IN)


def test_one_entry(capsys):
    command("ban-list", "table")
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("terms", "required", "has_banned_term is_false"))


def test_a_misspelt_slug():
    done = run("evaluators", "banlist")
    assert (done.returncode, done.stderr) == (2, "spanguard: unknown evaluator 'banlist'; did you mean 'ban-list'?\n")
