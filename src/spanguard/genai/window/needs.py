"""What the guards and the store need of the window."""

from collections.abc import Collection

from msgspec import Struct

from spanguard.model.interaction import Kind


class Needs(Struct):
    """It may be changed between requests, as by a reload."""

    kinds: Collection[Kind] = ()  # those that policies judge. LLM calls are always given
    outlines: bool = False  # `Assembler.outlines` is called after each batch

    def judges_runs(self) -> bool:
        return "trace" in self.kinds or "agent" in self.kinds
