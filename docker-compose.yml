# Set POSTGRES_PASSWORD, and make a key, before the first start: see docs/deployment.md.
x-ridgeprobe: &ridgeprobe
  build: .
  init: true
  restart: unless-stopped
  env_file: [{ path: .env, required: false }]
  environment:
    RIDGEPROBE_DATABASE_URL: postgresql://ridgeprobe@postgres/ridgeprobe
    RIDGEPROBE_BROKER_URL: redis://redis/0
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a POSTGRES_PASSWORD}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  service:
    <<: *ridgeprobe
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["${RIDGEPROBE_PUBLISH:-8000}:8000"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *ridgeprobe
    command: [worker]
    # A worker finishes its step before it stops. One cut short loses no run, and is done again.
    stop_grace_period: 5m
    healthcheck:
      test: [CMD, ridgeprobe, worker, --check]
      interval: 30s
      start_period: 60s

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It carries only hints, which the service sends again if they are lost.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: ridgeprobe
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ridgeprobe]
      interval: 5s

volumes:
  database:
