"""One call of a decorated function: reads its arguments and its result, and masks them."""

from collections.abc import Callable
from typing import Any

from spanguard.inline.arguments import PART_OF_ARGUMENT, ModelArguments, ToolArguments, are_records, changed_arguments
from spanguard.inline.guarded_call import GuardedCall, Rules
from spanguard.inline.stream_editing import edited_stream
from spanguard.inline.streams import Replay, collect, is_stream
from spanguard.model.interaction import Interaction


class FunctionCall(GuardedCall):
    """One call of the function, with its arguments and its result."""

    def __init__(self, rules: Rules, reader: ModelArguments | ToolArguments, args: Any, kwargs: Any) -> None:
        self._reader, self._args, self.kwargs = reader, args, kwargs
        self._iterators: set[str] = set()
        self._chunks: list[Any] | None = None
        self._is_tool = isinstance(reader, ToolArguments)
        if not self._is_tool and any(map(is_stream, (*args, *kwargs.values()))):
            self._change(self._listed)
        super().__init__(rules, reader.call(self._args, self.kwargs))
        self.is_stream = not self._is_tool and kwargs.get("stream") is True

    def invoke(self, function: Callable[..., Any]) -> Any:
        if self._iterators:
            self._change(lambda name, value: iter(value) if name in self._iterators else value)
        return function(*self._args, **self.kwargs)

    def returned(self, result: Any) -> None:
        if is_stream(result):
            self.streamed(collect(result))
            return
        before = self.call
        super().returned(result)
        if (before.input, before.documents, before.fields) != (self.call.input, self.call.documents, self.call.fields):
            self.verdict = None  # the result brought more input

    def streamed(self, chunks: list[Any]) -> None:
        self.output, self._chunks, self.is_stream = Replay(chunks), chunks, True
        self.call = self._reader.with_chunks(self.call, chunks)

    def _with_result(self, call: Interaction, result: Any) -> Interaction:
        return self._reader.with_result(call, result)

    def _change(self, change: Callable[[str, Any], Any]) -> None:
        self._args, self.kwargs = changed_arguments(self._reader.signature, self._args, self.kwargs, change)

    def _listed(self, name: str, value: Any) -> Any:
        """A prompt may come as an iterator, such as `map(convert, history)`, which reading would use up."""
        if name not in PART_OF_ARGUMENT or not is_stream(value):
            return value
        self._iterators.add(name)
        return collect(value)

    def _mask_input(self) -> None:
        self._change(lambda name, value: self.masks.applied(value) if self._reader.is_read(name, value) else value)
        self.masks.verify(self._reader.call(self._args, self.kwargs))

    def _mask_output(self) -> None:
        if self._chunks is None:
            super()._mask_output()
            return
        masks, mapper = self.masks, self.rules.mapper
        if self._is_tool and are_records(self._chunks):
            chunks = list(map(masks.applied, self._chunks))
        else:
            chunks = edited_stream(self._chunks, mapper, masks.splices)
        masks.verify(self._reader.with_chunks(Interaction(), chunks))
        self.output = Replay(edited_stream(chunks, mapper, masks.restorations) if masks.restorable else chunks)
