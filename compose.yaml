# Postgres, Redis, the API and a CPU worker; `--profile gpu` adds a worker on the first card, and `--profile dask` a
# cluster for jobs with `shards`. Settings go in a .env file beside this one. See docs/operations.md.
name: boostyard

x-boostyard: &boostyard
  build: { context: ., target: cpu }
  init: true
  restart: unless-stopped
  env_file: [{ path: .env, required: false }]
  environment:
    BOOSTYARD_ADMIN_KEY: ${BOOSTYARD_ADMIN_KEY:?set it to a long random text, the first API key}
    BOOSTYARD_DATABASE_URL: postgresql://boostyard@postgres/boostyard
    BOOSTYARD_BROKER_URL: redis://redis:6379/0
    PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:-only-inside-compose}
  volumes: ["data:/opt/boostyard/data"]
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *boostyard
  healthcheck: { disable: true } # A worker has no port. /metrics counts the live ones.
  stop_grace_period: 30s # Time to save a snapshot and requeue its job.

x-dask: &dask
  build: { context: ., target: cpu }
  profiles: [dask]
  init: true
  restart: unless-stopped
  entrypoint: [dask]
  healthcheck: { disable: true }

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: boostyard
      POSTGRES_PASSWORD: *postgres-password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that first fills the folder listens only on a socket file.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=boostyard]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # It holds only wake-ups, which the sweep sends again.
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  migrate:
    <<: *boostyard
    command: [migrate]
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *boostyard
    command: [api, --host=0.0.0.0, --port=8000]
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]

  worker:
    <<: *worker
    command: [worker, --device=cpu]

  # One service for each card: copy this one, and change its name and `device_ids`.
  gpu-worker-0:
    <<: *worker
    profiles: [gpu]
    build: { context: ., target: cuda }
    command: [worker, --device=gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["0"], capabilities: [gpu] }]

  # Put BOOSTYARD_DASK_SCHEDULER=tcp://dask-scheduler:8786 in .env. Whoever reaches these can run code in them,
  # so no port is published. See docs/sharding.md.
  dask-scheduler:
    <<: *dask
    command: [scheduler, --host=dask-scheduler, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]

  dask-worker:
    <<: *dask
    command:
      - worker
      - tcp://dask-scheduler:8786
      - --no-nanny
      - --memory-limit=0
      - --nthreads=${DASK_THREADS:-1}
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    env_file: [{ path: .env, required: false }] # For a bucket's credentials.
    volumes: ["data:/opt/boostyard/data"]
    depends_on: [dask-scheduler]
    deploy: { replicas: "${DASK_WORKERS:-2}" }

volumes:
  data:
  postgres:
