# A cluster on one host. docs/cluster.md explains the three passwords that it needs in docker/.env.
name: recli

x-recli: &recli
  image: recli:cpu
  pull_policy: never  # recli's images are built here, and are in no registry
  init: true
  environment:
    RECLI_DATABASE_URL: postgresql://recli:${POSTGRES_PASSWORD:?set it in docker/.env}@postgres/recli
    RECLI_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis:6379/0
    RECLI_ARTIFACTS: s3://recli/artifacts
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: recli
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in docker/.env}
    AWS_DEFAULT_REGION: us-east-1
    # Scaled workers share the host's cores, so each takes one.
    RECLI_SLOTS: ${RECLI_SLOTS:-1}
    RECLI_THREADS: ${RECLI_THREADS:-1}
  volumes: [cache:/cache]
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }

x-healthy: &healthy { interval: 2s, retries: 60 }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    ports: ["${RECLI_BIND:-127.0.0.1}:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./postgres-roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    healthcheck:
      <<: *healthy
      # Over TCP, because the image's set-up server answers on its socket before it restarts.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=recli]

  redis:
    image: redis:8
    restart: unless-stopped
    user: redis
    # The password goes in on stdin, where a process list does not show it.
    entrypoint: [sh, -c]
    command:
      - |
        exec redis-server - <<EOF
        requirepass $$REDISCLI_AUTH
        save ""
        EOF
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in docker/.env}
    ports: ["${RECLI_BIND:-127.0.0.1}:6379:6379"]
    healthcheck:
      <<: *healthy
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    entrypoint: [weed]
    # Only the S3 gateway checks keys, so the other parts listen inside the container alone.
    # The bucket is created by the first upload.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: recli
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it in docker/.env}
    ports: ["${RECLI_BIND:-127.0.0.1}:8333:8333"]
    volumes: [artifacts:/data]
    healthcheck:
      <<: *healthy
      test: [CMD, wget, -qO-, "http://127.0.0.1:8333/healthz"]

  migrate:
    <<: *recli
    # Two builds of one tag would collide. The other services depend on this one, so it is built.
    build: { context: .., dockerfile: docker/Dockerfile, target: cpu }
    command: [db, upgrade]
    depends_on:
      postgres: { condition: service_healthy }

  worker:
    <<: *recli
    restart: unless-stopped
    stop_grace_period: 30s

  gpu-worker:
    <<: *recli
    profiles: [gpu]
    image: recli:cuda
    build: { context: .., dockerfile: docker/Dockerfile, target: cuda }
    restart: unless-stopped
    stop_grace_period: 30s
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  cli:
    <<: *recli
    profiles: [cli]
    command: [status]

volumes:
  artifacts:
  cache:
  postgres:
