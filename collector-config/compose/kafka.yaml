# A receiver, two workers and a console around one broker:
# FINGERPRINT_KEY=... docker compose -f collector-config/compose/kafka.yaml up --build
#
# The ports are those of jaeger.yaml. One broker with no replicas is for trying this out, not for production.
name: spanguard-kafka

x-spanguard: &spanguard
  build: ../..
  environment:
    FINGERPRINT_KEY: ${FINGERPRINT_KEY:?set it to a long random string}
  configs:
    - source: spanguard
      target: /etc/spanguard/config.yaml
  restart: unless-stopped
  depends_on:
    kafka:
      condition: service_healthy

services:
  receiver:
    <<: *spanguard
    command: [--config, /etc/spanguard/config.yaml, --role, receiver]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318

  worker:
    <<: *spanguard
    command: [--config, /etc/spanguard/config.yaml, --role, worker]
    deploy:
      replicas: 2

  console:
    <<: *spanguard
    command: [--config, /etc/spanguard/config.yaml, --role, console]
    ports:
      - 127.0.0.1:4319:4319
    volumes:
      - findings:/data

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 10s
      timeout: 20s
      retries: 12

  jaeger:
    image: jaegertracing/jaeger:2.19.0
    ports:
      - 127.0.0.1:16686:16686

configs:
  spanguard:
    file: ../spanguard/kafka.yaml

volumes:
  findings:
  kafka:
