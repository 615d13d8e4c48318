# The Procfile's processes on PostgreSQL and Redis. Variables go in .env: see docs/deployment.md.
name: flakebot

x-flakebot: &flakebot
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgresql://flakebot:${POSTGRES_PASSWORD:?set it in .env, to letters and digits}@postgres/flakebot
    REDIS_URL: redis://redis
    PORT: "8000"

x-process: &process
  <<: *flakebot
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    release: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  release:
    <<: *flakebot
    command: release
    depends_on:
      postgres: { condition: service_healthy }
  web:
    <<: *process
    command: web
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *process
    command: worker
  beat:
    <<: *process
    command: beat

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: flakebot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on its socket only.
      test: pg_isready --host 127.0.0.1 --username flakebot
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # No persistence: all tasks are in the database.
    healthcheck:
      test: redis-cli ping
      interval: 2s

volumes:
  postgres:
