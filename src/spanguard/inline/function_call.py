"""One call of a decorated function: reads its arguments and its result, and masks them."""

import inspect
from functools import partial
from typing import Any

from spanguard.genai.shapes.json_text import as_text
from spanguard.inline.arguments import PART_OF_ARGUMENT, ModelArguments, ToolArguments, changed_arguments
from spanguard.inline.guarded_call import GuardedCall, Rules
from spanguard.inline.incremental import IncrementalStream
from spanguard.inline.stream_editing import edited_stream, streamed_messages
from spanguard.inline.streams import Replay, collect, is_stream
from spanguard.inline.values import mapped_value, plain
from spanguard.model.interaction import Interaction, Message


class FunctionCall(GuardedCall):
    """One call of the function, with its arguments and its result."""

    def __init__(
        self, rules: Rules, reader: ModelArguments | ToolArguments, signature: inspect.Signature, args: Any, kwargs: Any
    ) -> None:
        self._bound = signature.bind(*args, **kwargs)
        self.args, self.kwargs = args, kwargs
        self._iterators: set[str] = set()
        if isinstance(reader, ModelArguments) and any(map(is_stream, (*args, *kwargs.values()))):
            self._bound = changed_arguments(self._bound, self._listed)
            self._pass_on(self._bound)
        super().__init__(rules, reader.call(self._bound))
        self.is_stream = kwargs.get("stream") is True
        self._reader = reader
        self._chunks: list[Any] | None = None
        self._has_records = False

    def returned(self, result: Any) -> None:
        if is_stream(result):
            self.streamed(collect(result))
            return
        before = self.call
        self.output, self.call = result, self._reader.with_result(before, result)
        if (before.input, before.documents, before.fields) != (self.call.input, self.call.documents, self.call.fields):
            self.verdict = None  # the result brought more input

    def streamed(self, chunks: list[Any]) -> None:
        self.output, self._chunks, self.is_stream = Replay(chunks), chunks, True
        # A tool that yields objects yields records. Joined, their fields would run into each other.
        self._has_records = self.call.kind == "tool" and not all(isinstance(each, str | bytes) for each in chunks)
        self.call = self._with_chunks(self.call, chunks)

    def go_live(self) -> IncrementalStream:
        self.live, self.is_stream = IncrementalStream(self), True
        return self.live

    def ended(self, live: IncrementalStream) -> None:
        self.call = self._reader.with_messages(self.call, live.messages())

    def _with_chunks(self, call: Interaction, chunks: list[Any]) -> Interaction:
        if self._has_records:
            records = [each if (it := mapped_value(each, self.rules.mapper)) is None else it for each in chunks]
            return self._reader.with_messages(call, [Message("tool", as_text(plain(records)))])
        return self._reader.with_messages(call, streamed_messages(chunks, self.rules.mapper))

    def _mask_input(self) -> None:
        def masked(name: str, value: Any) -> Any:
            return self.masks.applied(value) if self._reader.is_read(name, value) else value

        bound = changed_arguments(self._bound, masked)
        self.masks.verify(self._reader.call(bound))
        self._pass_on(bound)

    def _listed(self, name: str, value: Any) -> Any:
        """A prompt may come as an iterator, such as `map(convert, history)`, which reading would use up."""
        if name not in PART_OF_ARGUMENT or not is_stream(value):
            return value
        self._iterators.add(name)
        return collect(value)

    def _pass_on(self, bound: inspect.BoundArguments) -> None:
        """Each argument is passed as it came, by position or by name."""
        if self._iterators:
            bound = changed_arguments(bound, lambda name, value: iter(value) if name in self._iterators else value)
        count, names = len(self.args), list(bound.signature.parameters)
        self.args = bound.args[:count]
        self.kwargs = dict(zip(names[count:], bound.args[count:], strict=False)) | bound.kwargs

    def _mask_output(self) -> None:
        masks, mapper = self.masks, self.rules.mapper
        if self._chunks is None:
            self.output = masks.restored(masks.masked(self.output, partial(self._reader.with_result, Interaction())))
            return
        if self._has_records:
            chunks = list(map(masks.applied, self._chunks))
        else:
            chunks = edited_stream(self._chunks, mapper, masks.splices)
        masks.verify(self._with_chunks(Interaction(), chunks))
        self.output = Replay(edited_stream(chunks, mapper, masks.restorations) if masks.restorable else chunks)
