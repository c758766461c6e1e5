// An app on the JavaScript SDK with default settings. It records one LLM call and prints that span's id.
//
// Usage: OTEL_EXPORTER_OTLP_ENDPOINT=URL node app.js ANSWER
const { trace } = require("@opentelemetry/api");
const { NodeSDK } = require("@opentelemetry/sdk-node");

const messages = (role, content) => JSON.stringify([{ role, parts: [{ type: "text", content }] }]);

async function main(answer) {
  const sdk = new NodeSDK();
  sdk.start();
  const tracer = trace.getTracer("js-app");

  const spanId = tracer.startActiveSpan("POST /ask", (request) => {
    const call = tracer.startSpan("chat demo-large", {
      attributes: {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "demo-large",
        "gen_ai.input.messages": messages("user", "Who looks after my order?"),
        "gen_ai.output.messages": messages("assistant", answer),
      },
    });
    call.end();
    request.end();
    return call.spanContext().spanId;
  });

  await sdk.shutdown();
  console.log(spanId);
}

main(process.argv[2]);
