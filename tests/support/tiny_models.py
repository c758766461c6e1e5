"""Real ONNX models, small enough to build in a test. Each is a table with one row for each word."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


def tiny_embedder(folder, words, *, dynamic_int8=False):
    """Gives each word a direction of its own, so similarity is the overlap in these words."""
    table = np.vstack([np.zeros((len(SPECIAL), len(words))), np.diag(np.linspace(1, 1.3, len(words)))])
    nodes = []
    if dynamic_int8:
        nodes = [
            helper.make_node("DynamicQuantizeLinear", ["rows"], ["whole", "scale", "zero"]),
            helper.make_node("DequantizeLinear", ["whole", "scale", "zero"], ["rounded"]),
        ]
    return _save(folder, words, table, nodes, ["batch", "tokens", len(words)], {})


def tiny_classifier(folder, words_by_label, **config):
    """Gives a text the first label, unless it holds a word of another."""
    words, table, names = _label_table(words_by_label)
    nodes = [helper.make_node("ReduceMax", ["rows"], ["logits"], axes=[1], keepdims=0)]
    return _save(folder, words, table, nodes, ["batch", len(names)], {"id2label": names, **config})


def tiny_tagger(folder, words_by_label):
    """Gives each listed word its label, and every other word `O`. A word piece is written `##piece`."""
    words, table, names = _label_table({"O": [], **words_by_label})
    return _save(folder, words, table, [], ["batch", "tokens", len(names)], {"id2label": names})


def _label_table(words_by_label):
    words = [word for each in words_by_label.values() for word in each]
    table = np.full((len(SPECIAL) + len(words), len(words_by_label)), -6.0)
    table[:, 0] = 0
    for column, each in enumerate(words_by_label.values()):
        for word in each:
            table[len(SPECIAL) + words.index(word), column] = 6
    return words, table, dict(enumerate(words_by_label))


def _save(folder, words, table, nodes, shape, config):
    folder.mkdir(parents=True, exist_ok=True)
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["rows"]), *nodes]
    names = ("input_ids", "attention_mask")
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"]) for name in names]
    output = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, shape)
    graph = helper.make_graph(nodes, "tiny", inputs, [output], [numpy_helper.from_array(np.float32(table), "table")])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), folder / "model.onnx"
    )

    vocabulary = {word: at for at, word in enumerate([*SPECIAL, *words])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps(config))
    return folder
