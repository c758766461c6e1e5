# Grafana Tempo, through its distributor's OTLP receiver.
exporters:
  tempo:
    endpoint: http://tempo:4317
    signals: [traces] # add a second exporter for logs and metrics
    # With multi-tenancy on, each sender's tenant goes along, on its result spans too.
    forward_headers: [x-scope-orgid]
    # For one fixed tenant, use this instead:
    # headers: {x-scope-orgid: my-tenant}
