import json
import os

import pytest
from opentelemetry.sdk.trace import TracerProvider

from spanguard import UsageError, get_prompt
from spanguard.prompts.files import PromptFolder


def prompt_file(*templates, head=""):
    versions = [
        f"  - {{version: {number}, name: v{number}, model: m, messages: [{{role: user, template: '{template}'}}]}}\n"
        for number, template in enumerate(templates, 1)
    ]
    return f"{head}\nversions:\n{''.join(versions)}"


@pytest.fixture
def file(tmp_path, monkeypatch):
    (tmp_path / "texts").mkdir()
    (tmp_path / "spanguard.yaml").write_text("api: {prompts: texts, token: '${env:NOT_SET_HERE}'}")
    return tmp_path / "texts" / "hello.yaml"


def rendered(name="hello", **variables):
    return get_prompt(name, **variables)["messages"][0]["content"]


def test_versions_are_chosen_and_reloaded(file, caplog):
    file.write_text(prompt_file("One {{ key }}", "Two {{ version }}"))
    assert [rendered(name, key="k", version="v") for name in ("hello", "hello@1", "hello@v1")] == [
        "Two v",
        "One k",
        "One k",
    ]
    file.write_text(prompt_file("One", "Two", head="target: 1"))
    assert rendered() == "One"
    file.write_text("versions: [")
    assert (rendered(), rendered()) == ("One", "One")
    assert [str(file) in record.message for record in caplog.records] == [True]
    file.unlink()
    with pytest.raises(UsageError, match="no prompt 'hello'"):
        rendered()


def test_a_faulty_file_holds_up_no_other_and_is_named_when_asked_for(file):
    file.write_text(prompt_file("One"))
    rendered()
    file.with_name("gone.yaml").symlink_to("nowhere")
    file.with_name("new.yaml").write_text("versions: []")
    file.write_text(prompt_file("Two"))
    assert rendered() == "Two"
    with pytest.raises(UsageError, match=r"new\.yaml: versions"):
        rendered("new")


def test_of_two_files_with_one_key_neither_is_taken_until_one_goes(file):
    file.write_text(prompt_file("Old"))
    rendered()
    file.with_suffix(".yml").write_text(prompt_file("New"))
    assert rendered() == "Old"
    file.unlink()
    assert rendered() == "New"


def test_a_copy_that_keeps_the_files_time_is_noticed(file):
    file.write_text(prompt_file("One"))
    rendered()
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:  # the file system's clock is coarse
        file.write_text(prompt_file("Two"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rendered() == "Two"


def test_version_takes_a_name_and_no_other_pin_stands_in_for_it(file):
    file.write_text(prompt_file("One", "Two"))
    assert rendered(version="v1") == "One"
    with pytest.raises(UsageError, match="no version '9'"):
        rendered(version=9, version_name="v1")


def test_a_name_is_not_taken_for_a_number(file):
    file.write_text(prompt_file("One", "Two").replace("name: v1", "name: 2").replace("name: v2", "name: 1"))
    assert [rendered(version=2), rendered("hello@2"), rendered(version_name="1")] == ["Two"] * 3


@pytest.mark.parametrize("template", ["{{ order.items }}", "{{ namespace }}", "{{ range }}"])
def test_a_function_is_not_printed_in_place_of_a_value(file, template):
    file.write_text(prompt_file(template + "{% for _ in range(2) %}.{% endfor %}"))
    with pytest.raises(UsageError, match=r"'(items|namespace|range)' is a function"):
        rendered(order={"items": 3})


def test_one_stop_sequence_needs_no_list(file):
    file.write_text(prompt_file("One").replace("model: m", "model: m, stop: END"))
    assert get_prompt("hello")["stop"] == ["END"]


def test_a_span_does_not_keep_the_name_of_an_earlier_version(file):
    file.write_text(prompt_file("One", "Two").replace("name: v2, ", ""))
    with TracerProvider().get_tracer("app").start_as_current_span("chat") as span:
        rendered("hello@1"), rendered("hello@2")
    assert [span.attributes[f"traceloop.prompt.{name}"] for name in ("version", "version_name")] == ["2", ""]


def test_the_sdks_way_of_asking_works_too(file):
    file.write_text(prompt_file("One {{ a }}", "Two {{ a }}"))
    assert rendered(version=1, a="x") == rendered(version_name="v1", variables={"a": "x"}) == "One x"
    assert get_prompt(key="hello", a="x")["messages"][0]["content"] == "Two x"


def test_variables_are_required_and_stay_text(file):
    file.write_text(prompt_file("{{ a }} {{ b }}"))
    assert rendered(a="{{ 7*7 }}", b="<b>") == "{{ 7*7 }} <b>"
    with pytest.raises(UsageError, match="needs the variables b"):
        rendered(a=1)
    with pytest.raises(UsageError, match="no version '9'"):
        rendered("hello@9")


def test_a_value_that_the_template_cannot_use_names_the_prompt(file):
    file.write_text(prompt_file("{% for each in items %}{{ each }}{% endfor %}"))
    with pytest.raises(UsageError, match=r"'hello' cannot be rendered: .*not iterable"):
        rendered(items=None)


def test_a_file_written_as_json_keeps_its_emoji(file):
    messages = [{"role": "user", "template": "Hi 👋"}]
    file.write_text(json.dumps({"versions": [{"version": 1, "model": "m", "messages": messages}]}))
    assert rendered() == "Hi 👋"


@pytest.mark.parametrize("in_config", [True, False])
def test_the_folder_may_start_at_home(file, tmp_path, monkeypatch, in_config):
    file.write_text(prompt_file("One"))
    monkeypatch.setenv("HOME", str(tmp_path))
    if in_config:
        (tmp_path / "spanguard.yaml").write_text("api: {prompts: ~/texts}")
    else:
        monkeypatch.setenv("SPANGUARD_PROMPTS", "~/texts")
    assert rendered() == "One"


def test_templates_run_in_the_sandbox(file):
    file.write_text(prompt_file('{{ a["_" ~ "_class__"] }}'))
    with pytest.raises(UsageError, match="unsafe"):
        rendered(a="")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (prompt_file("{{ a"), "versions[0].messages[0].template: line 1 of the template"),
        (prompt_file("{{ a | nonsense }}"), "No filter named 'nonsense'"),
        (prompt_file("{{ a.__class__ }}"), "Python's internals"),
        (prompt_file('{% include "other" %}'), "other files"),
        (prompt_file("a", head="target: 3"), "the target, 3, is not among the versions"),
        (prompt_file("a", head="format: 2"), "format"),
        (prompt_file("a", "b").replace("version: 2", "version: 1"), "the same number or name"),
        (prompt_file("a").replace("model", "modle"), "did you mean 'model'"),
        ("", "should be a mapping"),
        (prompt_file("{{ a }}").replace("'", ""), "put quotes around a value that starts with {{"),
        ("template: {{ a }} b", "put quotes around a value that starts with {{"),
    ],
)
def test_a_fault_names_its_file(file, content, message):
    file.write_text(content)
    with pytest.raises(UsageError) as raised:
        PromptFolder(file.parent)
    assert str(raised.value).startswith(str(file))
    assert message in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor(file, encoding):
    file.write_text(prompt_file("Grüße"), encoding=encoding, newline="\r\n")
    assert rendered() == "Grüße"
