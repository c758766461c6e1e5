"""Runs Arize Phoenix without its gRPC receiver, which can only listen on all interfaces."""

from unittest.mock import AsyncMock, patch

from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main

if __name__ == "__main__":
    with patch.object(GrpcServer, "__aenter__", AsyncMock()):
        main()
