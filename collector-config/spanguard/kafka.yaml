# One file for all roles: spanguard serve --config kafka.yaml --role receiver|worker|console
queue:
  kafka:
    brokers: ["kafka:9092"]

exporters:
  jaeger:
    endpoint: http://jaeger:4318
    signals: [traces]

# All workers must share it, or one value gets a different fingerprint on each.
fingerprint_key: ${env:FINGERPRINT_KEY}
