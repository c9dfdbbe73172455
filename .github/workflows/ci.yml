name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # .ci/run installs Debian's Chromium, Postgres, Redis and Compose. Debian 13 is the first with Compose v2.
    container:
      image: python:3.11-trixie
      options: --init --shm-size 1g
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - name: Build the image and start the demo
        run: |
          docker compose up --build --detach --wait demo
          curl --fail --silent --show-error http://127.0.0.1:8080/readyz
      - name: Start everything else, against the simulator
        env:
          COMPOSE_FILE: docker-compose.yml:.github/simulator.compose.yml
          ANTHROPIC_API_KEY: any-key
        run: |
          docker compose up --build --detach --wait web follower simulator
          curl --fail --silent --show-error http://127.0.0.1:8000/readyz
          docker compose exec -T follower threadboard doctor
      - if: failure()
        run: docker compose --profile demo logs
