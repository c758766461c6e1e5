"""A single Apache Kafka node in KRaft mode, on loopback."""

import subprocess
import uuid

import trustme
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.harness.processes import built
from tests.support.proxy import free_port
from tests.support.waiting import wait_for

USER, PASSWORD = "proxy", "broker-secret"


class Broker:
    """`address` is plain text. `secure_address` needs TLS, with `ca_file` as the root, and SASL PLAIN."""

    def __init__(self, folder, extra_settings=None):
        self._folder = folder
        self.address, self.secure_address, controller = (f"127.0.0.1:{free_port()}" for _ in range(3))
        authority, self.ca_file = trustme.CA(), folder / "ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        issued = authority.issue_cert("127.0.0.1")
        (folder / "broker.pem").write_bytes(_pkcs8(issued.private_key_pem.bytes()) + issued.cert_chain_pems[0].bytes())
        login = "org.apache.kafka.common.security.plain.PlainLoginModule"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address},CONTROLLER://{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{login} required user_{USER}="{PASSWORD}";',
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            **(extra_settings or {}),
        }
        self._properties = folder / "server.properties"
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        formatting = ["kafka.tools.StorageTool", "format", "-t", "c3Bhbmd1YXJkLXRlc3RzMQ", "-c", self._properties]
        assert self._java(*formatting).wait() == 0, self.log()

    def _java(self, *arguments):
        command = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", f"{built('kafka', 'kafka-test')}/*"]
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen([*command, *map(str, arguments)], stdout=log, stderr=log)

    def log(self):
        return (self._folder / "log").read_text()

    def start(self):
        self._process = self._java("kafka.Kafka", self._properties)
        wait_for(self._answers, 180, self.log)
        return self

    def _answers(self):
        assert self._process.poll() is None, self.log()
        try:
            return self.admin().list_topics(timeout=1).brokers
        except KafkaException:
            return False

    def admin(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def fleet(self, **kafka):
        """Config for a fleet with topics of its own."""
        name = uuid.uuid4().hex[:8]
        topics = {signal: f"{name}_{signal}" for signal in ("traces", "logs", "metrics")}
        queue = {"brokers": [self.address], "prefix": name, "topics": topics, "partitions": 3, **kafka}
        return {"queue": {"kafka": queue}, "fingerprint_key": "the same for the whole fleet"}

    def messages(self, topic):
        """All that the topic holds now."""
        config = {"bootstrap.servers": self.address, "group.id": "test", "enable.partition.eof": True, "log_level": 0}
        consumer, found = Consumer(config | {"enable.auto.commit": False}), []
        unfinished = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, 0) for number in unfinished])
        while unfinished:
            message = consumer.poll(30)
            if message.error() is None:
                found.append(message)
            else:
                assert message.error().code() == KafkaError._PARTITION_EOF
                unfinished.discard(message.partition())
        consumer.close()
        return found


def _pkcs8(key):
    """Java reads no other form of PEM key."""
    from cryptography.hazmat.primitives import serialization as forms

    loaded = forms.load_pem_private_key(key, None)
    return loaded.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
