"""Hypothesis strategies for OTLP."""

from hypothesis import strategies as st

from tests.support import spans

_values = st.recursive(
    st.text(max_size=30) | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)
_spans = st.builds(
    spans.span,
    name=st.text(max_size=200),
    values=st.dictionaries(st.text(max_size=8), _values, max_size=2),
    trace_id=st.binary(min_size=16, max_size=16),
    span_id=st.binary(min_size=8, max_size=8),
    kind=st.integers(0, 5),
)
_resources = st.builds(
    lambda some, name: spans.traces(*some, service=name), st.lists(_spans, max_size=4), st.text(max_size=20)
)
trace_requests = st.lists(_resources, max_size=3).map(b"".join)
