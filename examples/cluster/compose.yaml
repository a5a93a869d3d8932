# Three nodes, Valkey and Postgres. README.md, beside this file, says how to run it.
name: rookery

x-queue: &queue
  ROOKERY_QUEUE: redis://:${QUEUE_PASSWORD:?set it to a long random word}@queue:6379

x-rookery: &rookery
  build:
    context: ../..
    dockerfile: examples/cluster/Dockerfile
  init: true

services:
  queue:
    image: valkey/valkey:9
    command: >-
      valkey-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
      --requirepass ${QUEUE_PASSWORD}
    environment:
      REDISCLI_AUTH: ${QUEUE_PASSWORD}
    healthcheck:
      test: valkey-cli ping | grep -q PONG
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes:
      - queue:/data

  store:
    image: postgres:17
    environment:
      POSTGRES_USER: rookery
      POSTGRES_PASSWORD: ${STORE_PASSWORD:?set it to a long random word}
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username rookery
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes:
      - store:/var/lib/postgresql/data

  node:
    <<: *rookery
    command: node_modules/.bin/rookery worker --config rookery.yaml --store postgres://rookery@store/rookery --mock
    environment:
      <<: *queue
      PGPASSWORD: ${STORE_PASSWORD}
    depends_on:
      queue: { condition: service_healthy }
      store: { condition: service_healthy }
    deploy:
      replicas: 3
    restart: unless-stopped
    # A node finishes its turns before it exits.
    stop_grace_period: 2m

  client:
    <<: *rookery
    command: node client.js
    environment: *queue
    depends_on:
      queue: { condition: service_healthy }
    profiles: [client]

volumes:
  queue:
  store:
