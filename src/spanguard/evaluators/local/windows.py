"""Cuts text into overlapping windows of tokens."""

from typing import NamedTuple

from spanguard.common.errors import UsageError
from spanguard.common.text import well_formed
from spanguard.evaluators.local.files import ModelFiles

MAX_CHARACTERS = 100_000  # a model reads no further, and the result is partial
_SENTENCE_ENDS = frozenset(".!?。！？")


class TokenSlice(NamedTuple):
    ids: list[int]  # with the model's special tokens around them
    offsets: list[tuple[int, int]]  # of each token of the text, in code points

    @property
    def span(self) -> tuple[int, int]:
        return self.offsets[0][0], self.offsets[-1][1]


class Windower:
    """A model's tokenizer, which cuts between sentences where it can."""

    def __init__(self, files: ModelFiles, size: int, overlap: int) -> None:
        from tokenizers import Tokenizer

        try:
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        except Exception as error:  # the library has no exception type of its own
            raise UsageError(f"model '{files.name}': tokenizer.json cannot be read: {error}") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text
        sample = self._tokenizer.encode("a")
        own = [at for at, sequence in enumerate(sample.sequence_ids) if sequence is not None]
        if not own:
            raise UsageError(f"model '{files.name}': its tokenizer finds no tokens in text")
        self.prefix: list[int] = sample.ids[: own[0]]
        self._suffix: list[int] = sample.ids[own[-1] + 1 :]
        # RoBERTa's position table has two rows that no token may use.
        positions = files.settings().get("max_position_embeddings", 512) - 2
        self._size = min(size, positions - len(self.prefix) - len(self._suffix))
        self._overlap = min(overlap, self._size // 4)

    def split(self, text: str) -> list[TokenSlice]:
        """The windows of the first MAX_CHARACTERS."""
        read = well_formed(text[:MAX_CHARACTERS])
        encoded = self._tokenizer.encode(read, add_special_tokens=False)
        ids, offsets = encoded.ids, encoded.offsets
        windows = []
        start = 0
        while start < len(ids):
            end, following = self._cut(read, offsets, start)
            windows.append(TokenSlice(self.prefix + ids[start:end] + self._suffix, offsets[start:end]))
            start = following
        return windows

    def _cut(self, text: str, offsets: list[tuple[int, int]], start: int) -> tuple[int, int]:
        """Where the window from `start` ends, and where the next one starts."""
        limit = start + self._size
        if limit >= len(offsets):
            return len(offsets), len(offsets)
        ends = range(limit, start + self._size // 2, -1)
        end = next((at for at in ends if _starts_sentence(text, offsets, at)), limit)
        # The overlap is whole sentences if some fit in it. A cut between sentences otherwise splits nothing.
        shared = range(end - self._overlap, end + 1)
        return end, next((at for at in shared if _starts_sentence(text, offsets, at)), end - self._overlap)


def is_too_long(text: str) -> bool:
    """Whether a model leaves some of the text unread."""
    return len(text) > MAX_CHARACTERS


def is_mostly_latin(text: str) -> bool:
    """False for a text that an English model or word list cannot be said to have read."""
    if text.isascii():
        return True
    letters = list(filter(str.isalpha, text[:MAX_CHARACTERS]))
    latin = [letter for letter in letters if letter < "\u0250" or "\u1e00" <= letter < "\u1f00"]
    return len(latin) * 2 >= len(letters)


def _starts_sentence(text: str, offsets: list[tuple[int, int]], at: int) -> bool:
    last = max(offsets[at - 1][1] - 1, 0)
    around = text[last : offsets[at][0] + 1]
    return "\n" in around or (around[:1] in _SENTENCE_ENDS and (around[1:2].isspace() or not around[0].isascii()))
