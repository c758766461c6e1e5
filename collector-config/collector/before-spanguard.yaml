# apps -> this Collector -> spanguard -> APM
#
# Put no sampling or redaction here: guards cannot read what never reaches them.
# Logs go through spanguard too, since some libraries send prompts as log records.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
  batch:
    # Keeps a batch of long prompts under the 64 MiB that spanguard takes in one request.
    send_batch_size: 512
    send_batch_max_size: 512

exporters:
  otlp_grpc/spanguard:
    endpoint: spanguard:4317
    tls:
      insecure: true
  # For HTTP, name this one in the pipelines instead.
  otlp_http/spanguard:
    endpoint: http://spanguard:4318

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/spanguard]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/spanguard]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/spanguard]
