# apps -> spanguard -> this Collector -> APM
#
# Keeps every trace with a failed guard or an error, and a tenth of the others.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
  tail_sampling:
    # Counted from a trace's first span. It must cover the rest of the trace, the SDK's batching (5 s)
    # and the slowest policy. A verdict that comes later follows the decision made without it.
    decision_wait: 30s
    decision_cache:
      sampled_cache_size: 100000
      non_sampled_cache_size: 500000
    policies:
      - name: flagged-by-a-guard
        type: string_attribute
        string_attribute:
          key: gen_ai.guardrail.status
          values: [FAILED, ERROR]
      # A failed guard leaves the span status alone, so this rule does not replace the one above.
      - name: errors
        type: status_code
        status_code:
          status_codes: [ERROR]
      - name: a-share-of-the-rest
        type: probabilistic
        probabilistic:
          sampling_percentage: 10
  batch:

exporters:
  otlp_http/apm:
    endpoint: https://otlp.example.com
    headers:
      x-api-key: ${env:APM_KEY}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [tail_sampling, batch]
      exporters: [otlp_http/apm]
    logs:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/apm]
    metrics:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlp_http/apm]
