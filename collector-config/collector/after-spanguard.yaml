# apps -> spanguard -> this Collector -> APM
#
# Guards read the text before any processor here samples or redacts it.
# Start spanguard with: spanguard serve --forward http://collector:4318
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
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
