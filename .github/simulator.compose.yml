# Added to docker-compose.yml in CI. The simulator listens only on loopback, so the follower shares its network.
services:
  simulator:
    build: .
    command: [threadboard, simulate, --port, "8001"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8001))"]
      interval: 2s
      start_period: 60s

  follower:
    network_mode: service:simulator
    environment:
      ANTHROPIC_BASE_URL: http://127.0.0.1:8001
    depends_on:
      simulator: {condition: service_healthy}
