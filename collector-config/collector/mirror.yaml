# apps -> this Collector -> APM
#                        -> spanguard -> APM (result spans only)
#
# spanguard stays off the telemetry path. Start it with ../spanguard/mirror.yaml.
# The batch processor answers the apps by itself, so they see no error when spanguard is down.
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
  otlp_http/apm:
    endpoint: https://otlp.example.com
    headers:
      x-api-key: ${env:APM_KEY}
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
      exporters: [otlp_http/apm]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/apm]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/apm]
    traces/mirror:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/spanguard]
    logs/mirror:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/spanguard]
