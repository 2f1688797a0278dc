# Put POSTGRES_PASSWORD (letters and digits) and DEIXIS_PUBLIC_URL in .env; docs/how-to/operator/deploy.md has the rest.
x-deixis: &deixis
  build:
    context: .
    args: {EXTRAS: "[s3]"}
  restart: unless-stopped
  env_file:
    - {path: .env, required: false}
  environment:
    DATABASE_URL: postgresql://deixis:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}@postgres/deixis
    REDIS_URL: redis://redis
    DEIXIS_PUBLIC_URL: ${DEIXIS_PUBLIC_URL:-}
    DEIXIS_LOG_FORMAT: ${DEIXIS_LOG_FORMAT:-json}
    DEIXIS_PULSE_FILE: /tmp/pulse
  volumes:
    - data:/data
  depends_on:
    web: {condition: service_healthy}
  healthcheck:
    test: find "$$DEIXIS_PULSE_FILE" -mmin -1 | grep -q .
    interval: 15s
    start_period: 1m

x-worker: &worker
  <<: *deixis
  build:
    context: .
    args: {EXTRAS: "[speech,publish,score,s3]"}

x-trainer: &trainer
  <<: *deixis
  build:
    context: .
    args: {EXTRAS: "[train,publish,s3]"}
  command: deixis start trainer
  # Loader workers pass batches through shared memory.
  shm_size: 1gb

services:
  postgres:
    image: postgres:17
    user: postgres
    command: postgres -c max_connections=200
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: deixis
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username deixis
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    user: redis
    command: redis-server --appendonly yes
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      test: redis-cli ping
      interval: 3s
      retries: 20

  web:
    <<: *deixis
    command: deixis start web --host 0.0.0.0
    ports:
      - ${DEIXIS_LISTEN:-127.0.0.1:8000}:8000
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: python -c "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/api/v1/health/')"
      interval: 5s
      retries: 30

  proxy:
    build: {context: ., target: proxy}
    command: caddy run --config /etc/caddy/Caddyfile --adapter caddyfile
    profiles: [https]
    restart: unless-stopped
    environment:
      DEIXIS_PUBLIC_URL: ${DEIXIS_PUBLIC_URL:-https://localhost}
    ports:
      - 80:8080
      - 443:8443
    volumes:
      - certificates:/data
    depends_on:
      web: {condition: service_healthy}
    healthcheck:
      test: nc -z 127.0.0.1 8443
      interval: 15s

  # The sweeps, and jobs that someone is waiting for. Long imports cannot hold it up.
  short-worker:
    <<: *worker
    command: deixis start worker --queue short

  worker:
    <<: *worker
    command: deixis start worker --queue bulk

  trainer:
    <<: *trainer

  # docker compose --profile gpu up --scale trainer=0
  gpu-trainer:
    <<: *trainer
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  # "Try it" on a run's page. It uses the CPU, and never waits for training.
  ranker:
    <<: *trainer
    command: deixis start ranker

  simulator:
    <<: *deixis
    build:
      context: .
      args: {EXTRAS: "[simulate,speech,s3]", PACKAGES: libx11-6}
    command: deixis start simulator

  scheduler:
    <<: *deixis
    command: deixis start scheduler

volumes:
  certificates:
  data:
  postgres:
  redis:
