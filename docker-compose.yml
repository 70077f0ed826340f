# A demonstration on one machine: Kafka, Redis, a worker, a simulated city and Prometheus.
#
#   docker compose up --build --detach
#   docker compose exec worker cat /keys/token    the password of the ops page; any user name will do
#   docker compose down --volumes                 stop, and delete all data
#
# The ops page is at http://127.0.0.1:8080, Prometheus at http://127.0.0.1:9090, Kafka at 127.0.0.1:9092.

x-mobtree: &mobtree
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 30s
      retries: 12

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --save, ""]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 5s
      retries: 24

  # Makes the secret and the ops server's token, once. Prometheus may read the token, but not the secret.
  keys:
    <<: *mobtree
    user: root
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        cd /keys
        for key in secret token; do
          [ -s "$$key" ] || python3 -c 'import secrets; print(secrets.token_hex(32))' > "$$key"
        done
        chmod 400 secret
        chmod 444 token
        chown 10001 secret
    volumes: ["keys:/keys"]

  worker:
    <<: *mobtree
    restart: unless-stopped
    cap_drop: [ALL]
    command: [worker]
    environment:
      MOBTREE_KAFKA: kafka:19092
      MOBTREE_REDIS: redis://redis:6379
      MOBTREE_SECRET_FILE: /keys/secret
      MOBTREE_HOST: 0.0.0.0
      MOBTREE_PORT: "8080"
      MOBTREE_OPS_TOKEN_FILE: /keys/token
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["keys:/keys:ro"]
    stop_grace_period: 20s
    healthcheck:
      test: [CMD, python3, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
      timeout: 10s
      retries: 12
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
      keys: {condition: service_completed_successfully}

  # Half a year of a city, at a date every few seconds. A second start sends the same dates, which are then late.
  producer:
    <<: *mobtree
    cap_drop: [ALL]
    entrypoint: [sh, -ec]
    command: ["mobtree simulate --users 2000 --days 182 --out - | mobtree publish - --rate 2000"]
    environment:
      MOBTREE_KAFKA: kafka:19092
    depends_on:
      worker: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "keys:/keys:ro", "prometheus:/prometheus"]
    depends_on:
      keys: {condition: service_completed_successfully}

volumes:
  kafka:
  redis:
  keys:
  prometheus:
