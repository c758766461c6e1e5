"""A grpc.aio server that acknowledges trace requests unread: the least that a Python receiver can cost."""

import sys

import grpc
import uvloop


async def acknowledge(body, context):
    return b""


async def serve(address):
    methods = {"Export": grpc.unary_unary_rpc_method_handler(acknowledge)}
    service = grpc.method_handlers_generic_handler("opentelemetry.proto.collector.trace.v1.TraceService", methods)
    server = grpc.aio.server(handlers=[service])
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
