# Langfuse. The US region is https://us.cloud.langfuse.com; a self-hosted one has the same path.
# LANGFUSE_AUTH is the base64 of PUBLIC_KEY:SECRET_KEY, on one line.
exporters:
  langfuse:
    endpoint: https://cloud.langfuse.com/api/public/otel
    protocol: http/protobuf # it does not take gRPC
    signals: [traces]
    headers:
      authorization: Basic ${env:LANGFUSE_AUTH}
      x-langfuse-ingestion-version: "4" # without it, data can take minutes to appear
