// An app on the Go SDK with default settings. It records one LLM call and prints that span's id.
//
// Usage: OTEL_EXPORTER_OTLP_ENDPOINT=URL app grpc|http/protobuf ANSWER
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

func newExporter(ctx context.Context, protocol string) (sdktrace.SpanExporter, error) {
	if protocol == "grpc" {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func messages(role, text string) string {
	encoded, err := json.Marshal([]map[string]any{
		{"role": role, "parts": []map[string]string{{"type": "text", "content": text}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	return string(encoded)
}

func main() {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Fatal(err) }))
	ctx := context.Background()
	exporter, err := newExporter(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	tracer := provider.Tracer("go-app")

	requestCtx, request := tracer.Start(ctx, "POST /ask")
	_, call := tracer.Start(requestCtx, "chat demo-large")
	call.SetAttributes(
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.request.model", "demo-large"),
		attribute.String("gen_ai.input.messages", messages("user", "Who looks after my order?")),
		attribute.String("gen_ai.output.messages", messages("assistant", os.Args[2])),
	)
	call.End()
	request.End()

	if err := provider.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(call.SpanContext().SpanID())
}
