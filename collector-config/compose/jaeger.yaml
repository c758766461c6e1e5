# spanguard in front of Jaeger: docker compose -f collector-config/compose/jaeger.yaml up --build
#
# Send OTLP to localhost:4317 (gRPC) or localhost:4318 (HTTP). Traces are at http://localhost:16686.
# The console is at http://localhost:4319, and spanguard's log says how to sign in.
name: spanguard

services:
  spanguard:
    build: ../..
    command: [--forward, "http://jaeger:4318"]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4319:4319
    volumes:
      - data:/data
    restart: unless-stopped
    depends_on: [jaeger]

  jaeger:
    image: jaegertracing/jaeger:2.19.0
    ports:
      - 127.0.0.1:16686:16686

volumes:
  data:
