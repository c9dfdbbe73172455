# docker compose up --build --detach    needs ANTHROPIC_API_KEY, in .env or the environment
# docker compose up --build demo        needs nothing
# docs/deployment.md explains both. No variable is marked as required, since Compose would ask the demo for it too.
name: threadboard

x-image: &image
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-threadboard: &threadboard
  <<: *image
  restart: unless-stopped
  stop_grace_period: 30s  # While Postgres is down, stopping waits for each connection attempt under way.
  env_file:
    - {path: .env, required: false}
  environment:
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    ANTHROPIC_AUTH_TOKEN: ${ANTHROPIC_AUTH_TOKEN:-}
    ANTHROPIC_WEBHOOK_SIGNING_KEY: ${ANTHROPIC_WEBHOOK_SIGNING_KEY:-}
    THREADBOARD_URL: ${THREADBOARD_URL:-}
    THREADBOARD_DATA_DIR: /data
    DATABASE_URL_FILE: /secrets/database-url
    REDIS_URL_FILE: /secrets/redis-url
    # A proxy on the host arrives from one of Docker's own networks. Nothing else can, while the port is on loopback.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-172.16.0.0/12,192.168.0.0/16}
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-ready: &ready
  test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
  interval: 10s
  timeout: 5s
  start_period: 60s

services:
  web:
    <<: *threadboard
    command: [threadboard, serve, --no-follow, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:${THREADBOARD_PORTS:-8000}:8000"]
    healthcheck: *ready

  follower:
    <<: *threadboard
    command: [threadboard, follow]
    healthcheck:
      test: [CMD, threadboard, check_follower]
      interval: 30s
      timeout: 15s
      start_period: 60s

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: threadboard
      POSTGRES_DB: threadboard
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, which the temporary server that sets up a new database does not open.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, threadboard]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It carries only hints, so it saves nothing.
    command: [redis-server, /secrets/redis.conf, --port, "6379", --save, ""]
    volumes:
      - secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis-password) redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s

  # Makes the passwords on the first start, and keeps them afterwards.
  secrets:
    image: postgres:17-alpine
    network_mode: none
    volumes:
      - secrets:/secrets
    command:
      - sh
      - -ec
      - |
        cd /secrets
        for file in postgres-password redis-password; do
          test -s $$file || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > $$file
        done
        echo "postgres://threadboard:$$(cat postgres-password)@postgres:5432/threadboard" > database-url
        echo "redis://:$$(cat redis-password)@redis:6379" > redis-url
        echo "requirepass $$(cat redis-password)" > redis.conf

  demo:
    <<: *image
    profiles: [demo]
    command: [threadboard, demo, --host, 0.0.0.0, --port, "8000"]
    environment:
      THREADBOARD_DATA_DIR: /data
      THREADBOARD_URL: http://127.0.0.1:8080
    ports: ["127.0.0.1:8080:8000"]
    volumes:
      - demo:/data
    healthcheck: *ready

volumes:
  data:
  demo:
  postgres:
  secrets:
