# For a spanguard that gets a copy of the traffic, as from ../collector/mirror.yaml.
exporters:
  apm:
    endpoint: https://otlp.example.com
    headers: {x-api-key: "${env:APM_KEY}"}
    send: results # the APM already has the spans themselves
