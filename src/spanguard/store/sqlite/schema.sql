-- Times are seconds since the epoch, by the proxy's clock at arrival.
-- An upgrade runs this script too, once it has set aside the tables that have changed.

CREATE TABLE IF NOT EXISTS sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT, service TEXT, version TEXT, model TEXT, provider TEXT,
    prompt TEXT, prompt_version TEXT, dialect TEXT, library TEXT, requested_model TEXT, content TEXT
);

-- `slot` comes from the span's own end time and `key` from its ids, so a replay meets the row it made before.
CREATE TABLE IF NOT EXISTS calls (
    slot INTEGER, key BLOB,
    input_tokens INTEGER, output_tokens INTEGER, cached_tokens INTEGER,
    cache_write_tokens INTEGER, audio_input_tokens INTEGER, audio_output_tokens INTEGER, cache_write_1h_tokens INTEGER,
    at INTEGER, source INTEGER, coverage INTEGER, status INTEGER, size INTEGER, lanes INTEGER,
    PRIMARY KEY (slot, key)
) WITHOUT ROWID;

-- Told that a slot holds many calls, SQLite finds a trace by skipping from slot to slot, so it needs no index.
ANALYZE sqlite_schema;
DELETE FROM sqlite_stat1;
INSERT INTO sqlite_stat1 VALUES ('calls', 'calls', '1000000 1000 1');

CREATE TABLE IF NOT EXISTS call_counts (
    at INTEGER, source INTEGER, coverage INTEGER, status INTEGER, size INTEGER,
    calls INTEGER, input_tokens INTEGER, output_tokens INTEGER, cached_tokens INTEGER,
    cache_write_tokens INTEGER, audio_input_tokens INTEGER, audio_output_tokens INTEGER, cache_write_1h_tokens INTEGER,
    PRIMARY KEY (at, source, coverage, status, size)
) WITHOUT ROWID;

-- An empty guard stands for the whole policy.
CREATE TABLE IF NOT EXISTS check_counts (
    at INTEGER, service TEXT, policy TEXT, guard TEXT,
    passed INTEGER, failed INTEGER, skipped INTEGER, errored INTEGER, blocked INTEGER,
    masked INTEGER, noted INTEGER, partial INTEGER,
    PRIMARY KEY (at, service, policy, guard)
) WITHOUT ROWID;

-- In the order in which a histogram is read, which spares it a sort. Scores below `floor` were reported as 0.
CREATE TABLE IF NOT EXISTS score_counts (
    at INTEGER, policy TEXT, guard TEXT, score REAL, floor REAL,
    passed INTEGER, failed INTEGER,
    PRIMARY KEY (policy, guard, score, floor, at)
) WITHOUT ROWID;

-- Findings of personal data and secrets. `route` is `provider`, `tool` or `from_tool`, or empty for the total.
CREATE TABLE IF NOT EXISTS exposure_counts (
    at INTEGER, service TEXT, evaluator TEXT, type TEXT, route TEXT, name TEXT,
    failed INTEGER, noted INTEGER,
    PRIMARY KEY (at, service, evaluator, type, route, name)
) WITHOUT ROWID;

-- Any mix of these filters picks a few facets, so one index serves them all.
CREATE TABLE IF NOT EXISTS facets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    service TEXT, policy TEXT, guard TEXT, status TEXT, severity TEXT, type TEXT
);

-- An id is the second of arrival times a million plus a serial number, so a time range is an id range.
-- A report's items are the findings `id` to `last_id`. They are all noted, or none is.
CREATE TABLE IF NOT EXISTS reports (id INTEGER PRIMARY KEY, last_id INTEGER, trace_id BLOB, span_id TEXT, body BLOB);
CREATE INDEX IF NOT EXISTS reports_by_trace ON reports (trace_id, span_id);

-- Spans of the traces that have reports, in pieces as they came. The flags say which ids the spans carry.
CREATE TABLE IF NOT EXISTS outlines (
    id INTEGER PRIMARY KEY, at INTEGER, trace_id BLOB, has_user INTEGER, has_conversation INTEGER, body BLOB
);
CREATE INDEX IF NOT EXISTS outlines_by_trace ON outlines (trace_id, has_user, has_conversation);
CREATE INDEX IF NOT EXISTS outlines_by_time ON outlines (at);

-- `repeat` is the finding's group.
CREATE TABLE IF NOT EXISTS findings (
    id INTEGER PRIMARY KEY, facet INTEGER, repeat INTEGER, source INTEGER, conversation TEXT, user TEXT
);
CREATE INDEX IF NOT EXISTS findings_by_facet ON findings (facet, id, repeat);
CREATE INDEX IF NOT EXISTS findings_by_source ON findings (source, id, facet, repeat);
CREATE INDEX IF NOT EXISTS findings_by_repeat ON findings (repeat, id, facet, user);
CREATE INDEX IF NOT EXISTS findings_by_conversation ON findings (conversation, id, facet, repeat, user)
    WHERE conversation IS NOT NULL;
CREATE INDEX IF NOT EXISTS findings_by_user ON findings (user, id, facet, repeat) WHERE user IS NOT NULL;

-- Each group's newest finding in each facet. `mark` is copied from `group_marks`, so that the inbox is a range.
CREATE TABLE IF NOT EXISTS groups (
    repeat INTEGER, facet INTEGER, mark TEXT, last_id INTEGER, PRIMARY KEY (repeat, facet)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS groups_by_facet ON groups (facet, mark, last_id);

-- It outlives the group's findings. A row with the mark `none` is a resolved group that has come back.
CREATE TABLE IF NOT EXISTS group_marks (repeat INTEGER PRIMARY KEY, mark TEXT, at INTEGER);

-- A confirmed finding or a false alarm, copied for precision and the labelled dataset. `item` is a StoredFinding.
CREATE TABLE IF NOT EXISTS labels (
    finding INTEGER PRIMARY KEY, repeat INTEGER, confirmed INTEGER, service TEXT, policy TEXT, guard TEXT, item BLOB
);
CREATE INDEX IF NOT EXISTS labels_by_repeat ON labels (repeat);
CREATE INDEX IF NOT EXISTS labels_by_guard ON labels (policy, guard, confirmed);

-- The values that each conversation has shown. `stand_in` is the finding made while one was seen only as resent.
CREATE TABLE IF NOT EXISTS sightings (id INTEGER PRIMARY KEY, at INTEGER, stand_in INTEGER);

CREATE TABLE IF NOT EXISTS alert_backlog (
    alert TEXT, facet INTEGER, findings INTEGER, example INTEGER, first_id INTEGER, since REAL,
    PRIMARY KEY (alert, facet)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS alert_states (alert TEXT PRIMARY KEY, sent_at REAL, problem TEXT);
CREATE TABLE IF NOT EXISTS mutes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, service TEXT, policy TEXT, guard TEXT, until INTEGER
);
