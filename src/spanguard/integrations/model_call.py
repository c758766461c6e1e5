"""One call to a model inside an agent framework, which hands over its request and its response apart."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from spanguard.genai.from_values import interaction_from
from spanguard.inline.guarded_call import GuardedCall, Rules
from spanguard.inline.incremental import IncrementalStream
from spanguard.inline.values import plain
from spanguard.model.interaction import Interaction


class ModelCall(GuardedCall):
    """After a check that does not block, `request` and `output` are what may be passed on."""

    def __init__(self, rules: Rules, messages_of: Callable[[Any], Any], **request: Any) -> None:
        """`request` has the parts that `check` takes. `messages_of` gives what the model wrote in a response."""
        super().__init__(rules, _sent(request))
        self.request = request
        self._messages_of = messages_of

    def returned(self, response: Any) -> None:
        """Takes the response to check. All of it is masked."""
        self.output, self.call = response, replace(self.call, output=self._received(response).output)

    def ended(self, live: IncrementalStream, response: Any) -> None:
        """Takes a stream to check. `response` is the whole, if the stream ended with it."""
        streamed = live.messages()
        whole = self._received(response).output if response else ()
        self.live, self.call = live, replace(self.call, output=whole or streamed)

    def _received(self, response: Any) -> Interaction:
        return interaction_from(output=plain(self._messages_of(response)))

    def _mask_input(self) -> None:
        self.request = self.masks.masked(self.request, _sent)

    def _mask_output(self) -> None:
        self.output = self.masks.restored(self.masks.masked(self.output, self._received))


def _sent(request: dict[str, Any]) -> Interaction:
    unread: list[str] = []
    call = interaction_from(**plain(request, unread))
    return replace(call, input=[*call.input, *call.output], output=(), partial=call.partial or bool(unread))
