"""What a member of a consumer group must get right through rebalances, restarts and backlogs."""

import contextlib
import os
import time

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from spanguard import metrics
from spanguard.config.settings import Settings
from spanguard.queue.base import PositionsLostError, Subscription
from spanguard.service.queues import open_queue
from tests.support import spans
from tests.support.waiting import wait_for

pytestmark = pytest.mark.kafka

EXPORT = Subscription("export-apm", "inbound", "traces", ("traces",), linger=0)
LANE = Subscription("guard-fast", "inbound", "1of1", ("traces", "logs"), linger=0)
KEY = b"0" * 32
CALL = spans.traces(spans.llm_span())
CONTENT = spans.logs({"event_name": "gen_ai.choice"})


class Topics:
    """A fleet's topics, of one partition each by default."""

    def __init__(self, broker, stack, **kafka):
        self._stack = stack
        self._queue = open_queue(Settings.model_validate(broker.fleet(**{"partitions": 1, **kafka})))
        self._producer = Producer({"bootstrap.servers": broker.address, "compression.type": "lz4"})
        self.cluster = self._queue.cluster

    def join(self, subscription):
        return self._stack.enter_context(contextlib.closing(self._queue.subscribe(subscription)))

    def write(self, signal, *bodies, key=KEY, seconds_ago=0, keyed_again=False, **options):
        topic = self.cluster.keyed_topic(signal) if keyed_again else self.cluster.topic("inbound", signal)
        at = int((time.time() - seconds_ago) * 1000)
        for body in bodies:
            self._producer.produce(topic, body, key, timestamp=at, **options)
        assert self._producer.flush(30) == 0


@pytest.fixture
def create_topics(broker):
    with contextlib.ExitStack() as stack:
        yield lambda **kafka: Topics(broker, stack, **kafka)


def step(reader, max_bytes=1 << 20):
    try:
        return [record for record in reader.read(max_bytes, 0.1) if record.items]
    except PositionsLostError:
        reader.rewind()
        return []


def read(reader, count):
    found = []
    wait_for(lambda: found.extend(step(reader)) or (len(found) >= count and reader.caught_up), 20)
    return found


def large_call():
    return spans.traces(spans.llm_span(values={"page": os.urandom(500_000)}))


def test_a_partition_that_was_ahead_is_read_after_a_rebalance(create_topics):
    topics = create_topics()
    topics.write("logs", *[CONTENT + spans.logs({"body": spans.any_value(os.urandom(500_000))})] * 40, seconds_ago=60)
    topics.write("traces", *[large_call()] * 40)
    reader, taken = topics.join(LANE), []
    wait_for(lambda: taken.extend(step(reader)) or len(taken) > 30)
    passing = topics.join(LANE)

    def has_lost_its_share():
        step(passing, 1)
        try:
            reader.read(1, 0.1)
        except PositionsLostError:
            return True
        time.sleep(0.2)
        return False

    wait_for(has_lost_its_share)
    passing.close()
    reader.rewind()
    assert len({record.position for record in read(reader, 80)}) == 80


def test_latest_is_where_a_group_began_and_not_where_it_resumes(create_topics):
    topics = create_topics(start="latest")
    topics.write("traces", spans.traces(spans.span("past")))
    first = topics.join(EXPORT)
    assert read(first, 0) == []
    first.close()
    topics.write("traces", CALL)
    assert [record.packed for record in read(topics.join(EXPORT), 1)] == [CALL]


def test_a_group_that_retention_overtook_gets_all_that_is_left_and_counts_the_rest(broker, create_topics):
    topics = create_topics(start="latest")
    first = topics.join(EXPORT)
    read(first, 0)
    topics.write("traces", CALL)
    read(first, 1)
    first.release()
    first.close()
    topics.write("traces", *[CALL] * 5)
    admin, cut = broker.admin(), TopicPartition(topics.cluster.topic("inbound", "traces"), 0, 3)
    [deletion] = admin.delete_records([cut]).values()
    deletion.result()
    counted = metrics.total(metrics.DROPPED, reason="retention")
    assert len(read(topics.join(EXPORT), 3)) == 3
    assert metrics.total(metrics.DROPPED, reason="retention") == counted + 2


def test_a_call_that_will_be_judged_again_keeps_its_logs(create_topics):
    topics = create_topics()
    reader = topics.join(LANE)
    topics.write("logs", CONTENT)
    [content] = read(reader, 1)
    reader.release(held=[content.position])
    topics.write("traces", CALL, CALL)
    waiting, _joined = read(reader, 2)
    reader.release(held=[waiting.position], waiting=[waiting.position])
    reader.close()

    reader = topics.join(LANE)
    assert [record.signal for record in read(reader, 2)] == ["logs", "traces", "traces"]
    reader.release()
    reader.close()
    assert read(topics.join(LANE), 0) == []


def test_a_replay_does_not_key_records_a_second_time(broker, create_topics):
    topics = create_topics()
    topics.write("traces", CALL)
    topics.write("traces", CALL, b"\n\xff not OTLP", key=None)
    reader = topics.join(LANE)
    reader.release(held=[read(reader, 2)[0].position])
    reader.rewind()
    read(reader, 1)
    assert len(broker.messages(topics.cluster.keyed_topic("traces"))) == 1
    assert len(broker.messages(topics.cluster.undecodable_topic)) == 1


def test_ordinary_traffic_moves_a_lanes_clock(create_topics):
    """Otherwise a call would wait for content until the next call, or until every partition is idle at once."""
    topics = create_topics()
    topics.write("traces", CALL, seconds_ago=120)
    topics.write("traces", *[spans.traces(spans.span(values={"page": b"x" * 500_000}))] * 30, seconds_ago=60)
    reader, arrivals = topics.join(LANE), []
    wait_for(lambda: arrivals.extend(record.arrival_ns for record in reader.read(1 << 20, 0.1)) or reader.caught_up)
    assert arrivals[-1] - arrivals[0] > 59e9


def test_a_lane_that_falls_behind_still_reads_in_order_of_time(create_topics):
    """Each partition had reported its end before the backlog grew."""
    topics = create_topics()
    reader = topics.join(LANE)
    read(reader, 0)
    # These compress well, so one fetch brings more of one partition than one read takes.
    call = spans.traces(spans.llm_span(values={"page": b"x" * 900_000}))
    content = CONTENT + spans.logs({"body": spans.any_value(b"x" * 900_000)})
    topics.write("traces", *[call] * 12, seconds_ago=80, keyed_again=True)
    time.sleep(1)  # the client's buffer is full, so it has stopped fetching
    for seconds_ago in range(70, 10, -5):
        topics.write("logs", content, seconds_ago=seconds_ago)
        topics.write("traces", call, seconds_ago=seconds_ago - 1)
    assert [record.signal for record in read(reader, 36)][12:] == ["logs", "traces"] * 12


def test_latest_skips_nothing_on_a_partition_that_is_added_later(broker, create_topics):
    topics = create_topics(start="latest")
    first = topics.join(EXPORT)
    read(first, 0)
    first.close()
    topic, admin = topics.cluster.topic("inbound", "traces"), broker.admin()
    admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    wait_for(lambda: len(admin.list_topics(topic, timeout=30).topics[topic].partitions) == 2)
    topics.write("traces", CALL, partition=1)
    assert [record.packed for record in read(topics.join(EXPORT), 1)] == [CALL]


def test_what_retention_deletes_while_a_reader_keeps_failing_is_counted(broker, create_topics):
    topics = create_topics()
    reader = topics.join(EXPORT)
    topics.write("traces", *[CALL] * 5)
    read(reader, 5)
    admin, cut = broker.admin(), TopicPartition(topics.cluster.topic("inbound", "traces"), 0, 2)
    [deletion] = admin.delete_records([cut]).values()
    deletion.result()
    counted = metrics.total(metrics.DROPPED, reason="retention")
    for _ in range(2):
        reader.rewind()
        assert len(read(reader, 3)) == 3
    assert metrics.total(metrics.DROPPED, reason="retention") == counted + 2


def test_records_at_offsets_that_the_brokers_have_given_out_before_are_not_taken_for_done(broker, create_topics):
    """As after a partition has lost its newest records, or has been restored from a backup."""
    topics = create_topics()
    group = f"{topics.cluster.settings.prefix}.export-apm.inbound.traces"
    with contextlib.closing(Consumer({"bootstrap.servers": broker.address, "group.id": group})) as earlier:
        done = TopicPartition(topics.cluster.topic("inbound", "traces"), 0, 100, "100")
        wait_for(lambda: earlier.list_topics(done.topic, timeout=30).topics[done.topic].partitions)
        earlier.commit(offsets=[done], asynchronous=False)
    topics.write("traces", CALL)
    reader = topics.join(EXPORT)
    assert [record.concluded for record in read(reader, 1)] == [False]
    reader.release()
    reader.close()
    assert read(topics.join(EXPORT), 0) == []


def test_latest_begins_at_the_end_of_the_partitions_of_other_members_too(create_topics):
    topics = create_topics(start="latest", partitions=4)
    for partition in range(4):
        topics.write("traces", CALL, partition=partition)
    members, found = [topics.join(EXPORT), topics.join(EXPORT)], []
    wait_for(lambda: found.extend(step(members[0]) + step(members[1])) or all(each.caught_up for each in members))
    assert found == []


def test_latest_skips_nothing_that_comes_while_the_group_is_being_joined(create_topics):
    topics = create_topics(start="latest")
    topics.write("traces", spans.traces(spans.span("past")))
    reader = topics.join(EXPORT)
    time.sleep(0.01)
    topics.write("traces", CALL)
    assert [record.packed for record in read(reader, 1)] == [CALL]


def test_latest_is_the_start_of_the_first_member_though_a_later_one_joins_before_it(create_topics):
    topics = create_topics(start="latest")
    topics.write("traces", spans.traces(spans.span("past")))
    read(topics.join(LANE), 0)  # so that the broker is ready for groups
    first = topics.join(EXPORT)
    first.read(0, 0)
    time.sleep(0.01)
    topics.write("traces", CALL)
    first.close()
    assert [record.packed for record in read(topics.join(EXPORT), 1)] == [CALL]
