"""Settings of the window in which a trace's spans and logs are joined."""

from pydantic import ByteSize

from spanguard.config.section import Duration, Section


class AssemblySettings(Section):
    wait: Duration = 10.0  # for a call's content, and for a trace to go quiet
    keep: Duration = 600.0  # unmatched logs and retrieved documents
    max_size: ByteSize = ByteSize(64 << 20)
