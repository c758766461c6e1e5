FROM python:3.11-slim AS build
# Add models to run ONNX guards: --build-arg EXTRAS=kafka,models
ARG EXTRAS=kafka
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/spanguard \
    && /opt/spanguard/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home spanguard \
    && install -d -o spanguard -g spanguard -m 0700 /data
COPY --from=build /opt/spanguard /opt/spanguard
ENV PATH=/opt/spanguard/bin:$PATH HOME=/data XDG_STATE_HOME=/data PYTHONUNBUFFERED=1
USER 10001:10001
# The queue, the findings store and downloaded models all land below here.
WORKDIR /data
VOLUME /data
EXPOSE 4317 4318 4319
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 4319); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# Arguments after the image name are further flags of `serve`.
ENTRYPOINT ["spanguard", "serve", "--grpc", "0.0.0.0:4317", "--http", "0.0.0.0:4318", "--console", "0.0.0.0:4319"]
