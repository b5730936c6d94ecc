# Postgres, Redis, the API and a CPU worker; `--profile gpu` adds a worker on the first GPU, and `--profile dask` a
# cluster for jobs with `shards`. Settings go in a .env file beside this one. See docs/how-to/deploy.md.
# Every user of a Linux host can reach a container's ports, published or not, so each server asks for a secret.
name: boostyard

x-boostyard: &boostyard
  build: { context: ., target: cpu }
  init: true
  restart: unless-stopped
  env_file: [{ path: .env, required: false }]
  environment:
    BOOSTYARD_ADMIN_KEY: ${BOOSTYARD_ADMIN_KEY:?set it to a long random text, the first API key}
    BOOSTYARD_DATABASE_URL: postgresql://boostyard@postgres/boostyard
    BOOSTYARD_BROKER_URL: redis://:${REDIS_PASSWORD:?set it to random letters and digits}@redis:6379/0
    PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?set it to a long random text, and see docs/how-to/deploy.md if the database exists}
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
  environment:
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /opt/boostyard/data/dask.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /opt/boostyard/data/dask.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /opt/boostyard/data/dask.pem
  volumes: ["data:/opt/boostyard/data"]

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
    # It saves nothing: it holds only wake-ups, which the sweep sends again.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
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

  # One service for each GPU: copy this one, and change its name and `device_ids`.
  gpu-worker-0:
    <<: *worker
    profiles: [gpu]
    build: { context: ., target: cuda }
    command: [worker, --device=gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, device_ids: ["0"], capabilities: [gpu] }]

  # Whoever connects to Dask can run code in it, so it admits only the holders of this certificate. docs/how-to/shard-a-job.md
  # has the lines for .env.
  dask-certificate:
    <<: *dask
    restart: "no"
    entrypoint: [sh, -c]
    command:
      - >-
        umask 077; test -s dask.pem ||
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=dask -days 36500 -keyout dask.pem -out dask.pem

  dask-scheduler:
    <<: *dask
    command:
      - scheduler
      - --protocol=tls
      - --host=dask-scheduler
      - --port=8786
      - --no-dashboard
      - --dashboard-address=127.0.0.1:8787
    depends_on:
      dask-certificate: { condition: service_completed_successfully }

  dask-worker:
    <<: *dask
    command:
      - worker
      - tls://dask-scheduler:8786
      - --no-nanny
      - --memory-limit=0
      - --nthreads=${DASK_THREADS:-1}
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    env_file: [{ path: .env, required: false }] # For a bucket's credentials.
    depends_on: [dask-scheduler]
    deploy: { replicas: "${DASK_WORKERS:-2}" }

volumes:
  data:
  postgres:
