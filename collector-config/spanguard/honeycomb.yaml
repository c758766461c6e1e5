# Honeycomb. The EU instance is https://api.eu1.honeycomb.io.
exporters:
  honeycomb:
    endpoint: https://api.honeycomb.io
    headers:
      x-honeycomb-team: ${env:HONEYCOMB_API_KEY}
      # Honeycomb Classic also needs x-honeycomb-dataset.

# Honeycomb bills each span. This sends result spans only for calls that are FAILED or ERROR.
# results: {detail: findings}
