"""One call to a model inside an agent framework, which hands over its request and its response apart."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from spanguard.genai.from_values import interaction_from
from spanguard.inline.arguments import all_sent
from spanguard.inline.guarded_call import GuardedCall, Rules
from spanguard.inline.values import plain
from spanguard.model.interaction import Interaction


class ModelCall(GuardedCall):
    """After a check that does not block, `request` and `output` are what may be passed on."""

    def __init__(self, rules: Rules, messages_of: Callable[[Any], Any], **request: Any) -> None:
        """`request` has the parts that `check` takes. `messages_of` gives what the model wrote in a response."""
        super().__init__(rules, _sent(request))
        self.request = request
        self._messages_of = messages_of

    def _with_result(self, call: Interaction, result: Any) -> Interaction:
        return replace(call, output=interaction_from(output=plain(self._messages_of(result))).output)

    def _mask_input(self) -> None:
        self.request = self.masks.masked(self.request, _sent)


def _sent(request: dict[str, Any]) -> Interaction:
    unread: list[str] = []
    call = all_sent(interaction_from(**plain(request, unread)))
    return replace(call, partial=call.partial or bool(unread))
