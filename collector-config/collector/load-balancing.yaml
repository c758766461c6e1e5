# apps -> this Collector -> several spanguard replicas -> APM
#
# Sends all spans and log records of a trace to one replica, with no broker. Policies need that when
# prompts arrive as log records, or when guards read retrieved documents or a whole trace.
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
  load_balancing:
    # Say so even though it is the default for spans: logs are otherwise routed by service.
    routing_key: traceID
    # A batch that a replica refuses is routed again, to whichever replicas there are by then.
    sending_queue:
      enabled: true
    retry_on_failure:
      enabled: true
    protocol:
      otlp:
        tls:
          insecure: true
        sending_queue:
          enabled: false
        retry_on_failure:
          enabled: false
    resolver:
      # The headless service of ../kubernetes/statefulset.yaml.
      dns:
        hostname: spanguard-pods
        port: "4317"
  # Metrics have no trace id, so any replica will do.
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
      exporters: [load_balancing]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [load_balancing]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/spanguard]
