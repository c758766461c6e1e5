import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spanguard.common.cache import CACHE, DEFAULT_SIZE
from spanguard.common.errors import UsageError
from spanguard.evaluators.base import Environment
from spanguard.evaluators.local.classifier import TextClassifier
from spanguard.evaluators.local.embedder import Embedder, shared_embedder
from spanguard.evaluators.local.entities import EntityTagger
from spanguard.evaluators.local.files import files_in
from spanguard.evaluators.local.windows import Windower
from tests.support.tiny_models import tiny_classifier, tiny_embedder, tiny_tagger

WORDS = ["cat", "dog", "tax", "law"]
shared_classifier, shared_tagger = TextClassifier.shared, EntityTagger.shared


@pytest.fixture
def environment(tmp_path):
    tiny_embedder(tmp_path / "embedder", WORDS)
    tiny_classifier(tmp_path / "classifier", {"SAFE": [], "RUDE": ["oaf"], "SPAM": ["prize"]})
    tiny_tagger(tmp_path / "tagger", {"B-PER": ["ada"], "I-PER": ["love"], "B-LOC": ["paris"], "I-LOC": ["##lace"]})
    return Environment(base_dir=tmp_path)


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that reaches ONNX Runtime."""
    sizes, run = [], onnxruntime.InferenceSession.run

    def counted(session, outputs, feed):
        sizes.append(len(feed["input_ids"]))
        return run(session, outputs, feed)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counted)
    return sizes


def test_embeddings_are_unit_vectors_and_blank_text_is_zero(environment):
    cat, cats, tax, blank = shared_embedder(environment, "embedder").embed(["Cat", "cat cat", "tax", " \n"])
    assert (cat @ cats, cat @ tax) == pytest.approx((1, 0))
    assert not blank.any()


def test_a_model_is_loaded_once_for_a_config(environment):
    assert shared_embedder(environment, "embedder") is shared_embedder(environment, "embedder")


def test_a_text_is_embedded_once_for_each_tenant(environment, batches):
    embedder = shared_embedder(environment, "embedder")
    batches.clear()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda tenant: embedder.embed(["cat"], tenant=(tenant,)), "ab" * 20))
    assert sum(batches) == 2


def test_both_kinds_of_model_keep_their_results_in_the_shared_cache(environment, batches):
    embedder, classifier = shared_embedder(environment, "embedder"), shared_classifier(environment, "classifier")

    def runs():
        batches.clear()
        embedder.embed(["cat"])
        classifier.classify("cat", [1])
        return len(batches)

    assert [runs(), runs()] == [2, 0]
    CACHE.resize(DEFAULT_SIZE)
    assert runs() == 2


def test_a_short_text_does_not_wait_for_the_end_of_a_long_one(environment, monkeypatch):
    embedder = shared_embedder(environment, "embedder")
    started, answered, run = threading.Event(), threading.Event(), onnxruntime.InferenceSession.run

    def slow(*arguments):
        started.set()
        answered.wait(0.02)
        return run(*arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", slow)
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(embedder.embed, ["cat " * 20_000])
        started.wait()
        short, was_last = embedder.embed(["dog"]), long.done()
        answered.set()
    assert not was_last
    assert np.vstack([long.result(), short]) == pytest.approx(np.eye(4)[:2])


@pytest.mark.parametrize("dynamic_int8", [False, True])
def test_a_result_does_not_depend_on_its_neighbours(tmp_path, dynamic_int8):
    embedder = Embedder(files_in(tiny_embedder(tmp_path, WORDS, dynamic_int8=dynamic_int8), "tiny"))
    sentence = "cat dog dog " * 15 + "."
    together = embedder.embed_windows(f"{sentence} {'law ' * 40}.")
    assert len(together.spans) == 2
    assert np.array_equal(together.vectors[0], embedder.embed_windows(sentence).vectors[0])


def test_a_failed_run_is_raised_and_not_remembered(environment, monkeypatch):
    embedder = shared_embedder(environment, "embedder")
    with monkeypatch.context() as patch:
        patch.setattr(onnxruntime.InferenceSession, "run", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            embedder.embed(["cat " * 200])
    assert embedder.embed(["cat " * 200])[0, 0] == pytest.approx(1)


@pytest.fixture(scope="module")
def windower(tmp_path_factory):
    return Windower(files_in(tiny_embedder(tmp_path_factory.mktemp("tiny"), WORDS), "tiny"), 16, 4)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(["cat ", "dog. ", "\n", "é ", "\ud83d ", "猫。", "[SEP] "]), max_size=120))
def test_windows_cover_every_word_within_their_size(windower, pieces):
    text = "".join(pieces)
    windows = windower.split(text)
    covered = {at for window in windows for at in range(*window.span)}
    assert all(at in covered for at, character in enumerate(text) if character.isalpha())
    assert all(len(window.ids) <= 18 and window.ids.count(3) == 1 for window in windows)


def test_a_cut_inside_a_sentence_overlaps(windower):
    first, second = windower.split("cat " * 20)
    assert first.offsets[-4:] == second.offsets[:4]


def test_a_classifier_reads_long_text(environment):
    classifier = shared_classifier(environment, "classifier")
    text = "cat " * 700 + "oaf"
    *early, last = classifier.classify(text, classifier.indexes(None))
    assert max(each.score for each in early) < 0.1 < 0.9 < last.score
    assert last.end == len(text)
    assert max(each.score for each in classifier.classify(text, classifier.indexes(["spam"]))) < 0.1


def test_labels_of_a_multi_label_classifier_are_independent(tmp_path):
    tiny_classifier(tmp_path, {"neutral": [], "a": ["x"], "b": ["y"]}, problem_type="multi_label_classification")
    classifier = shared_classifier(Environment(), str(tmp_path))
    assert min(classifier.classify("x y", [label])[0].score for label in (1, 2)) > 0.99


def test_labels_that_name_nothing_harmless_must_be_chosen(tmp_path):
    classifier = shared_classifier(Environment(), str(tiny_classifier(tmp_path, {"POSITIVE": [], "NEGATIVE": ["x"]})))
    with pytest.raises(UsageError, match=r"set the option `labels`.*POSITIVE, NEGATIVE"):
        classifier.indexes(None)
    with pytest.raises(UsageError, match="no label 'toxic'"):
        classifier.indexes(["toxic"])


def test_a_tagger_joins_pieces_and_words_and_reports_each_entity_once(environment):
    text = "Ünï Ada Lovelace, Ada in Paris. " * 100
    entities = shared_tagger(environment, "tagger").tag(text)
    found = [(each.type, text[each.start : each.end]) for each in entities]
    assert found == [("PER", "Ada Lovelace"), ("PER", "Ada"), ("LOC", "Paris")] * 100


@pytest.mark.parametrize(
    ("load", "name", "message"),
    [
        (shared_embedder, "classifier", "is a classifier"),
        (shared_classifier, "embedder", "not a text classifier"),
        (shared_tagger, "classifier", "not a token classifier"),
        (shared_tagger, "embedder", "id2label does not name"),
        (shared_embedder, "./absent/folder", "neither a folder nor a hub name"),
        (shared_embedder, "~no-such-user/model", "neither a folder nor a hub name"),
        (shared_embedder, "example/absent", "run: spanguard models pull example/absent"),
    ],
)
def test_the_wrong_model_is_named(environment, load, name, message):
    with pytest.raises(UsageError, match=message):
        load(environment, name)


@pytest.mark.parametrize("filename", ["model.onnx", "tokenizer.json", "config.json"])
@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs"])
def test_a_missing_or_damaged_file_is_one_line(environment, filename, content):
    path = environment.base_dir / "embedder" / filename
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UsageError, match=r"^model 'embedder'[^\n]+$"):
        shared_embedder(environment, "embedder")


def test_windows_fit_a_model_with_few_positions(environment):
    path = environment.base_dir / "classifier" / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"max_position_embeddings": 34}), "utf-8-sig")
    assert shared_classifier(environment, "classifier").classify("cat " * 100, [1])[0][:2] == (0, 30 * 4 - 1)
