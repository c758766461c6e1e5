# apps -> this Collector -> several spanguard replicas -> APM
#
# Spreads load with no broker, and keeps together what guards must read together.
#
# by_trace sends all spans of a trace to one replica, for guards that read documents or a whole trace.
# It does not send a trace's log records to that replica: the exporter hashes their trace ids
# differently. If any of your apps send prompts as log records, name by_process in both pipelines.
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
  load_balancing/by_trace: &replicas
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
  load_balancing/by_process:
    <<: *replicas
    routing_key: attributes
    routing_attributes: [service.name, service.instance.id, host.name]
  # Metrics have no trace id, so any replica will do.
  otlp_grpc/spanguard:
    endpoint: spanguard:4317
    tls:
      insecure: true

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [load_balancing/by_trace]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [load_balancing/by_trace]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_grpc/spanguard]
