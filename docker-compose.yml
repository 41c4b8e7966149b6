# Kafka, a container for each service, sample traffic and monitoring. docs/deploy.md is the manual.
name: weirstat

x-weirstat: &weirstat
  image: weirstat:0.1.0
  # The image is built here, and must never be taken from a registry under this name.
  pull_policy: never
  restart: unless-stopped
  # weirstat takes up to 8 s to commit and leave its group, and Podman would not wait.
  stop_grace_period: 10s
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-job: &job
  <<: *weirstat
  environment: &job-environment
    WEIRSTAT_KAFKA__BROKERS: kafka:19092
  # Folders and not files, as a mounted file does not follow an editor that saves by renaming.
  volumes:
    - ./examples:/examples:ro
    - ./compose:/compose:ro
  # Prometheus scrapes every container that has this name.
  networks:
    default: { aliases: [weirstat-job] }
  depends_on:
    topics: { condition: service_completed_successfully }
    traffic: { condition: service_started }

services:
  spam-filter:
    <<: *job
    command: run /examples/demo/jobs.yaml --job spam-filter
  mail-sample:
    <<: *job
    command: run /examples/demo/jobs.yaml --job mail-sample
  visitors:
    <<: *job
    command: run /examples/demo/jobs.yaml --job visitors
  top-pages:
    <<: *job
    command: run /examples/demo/jobs.yaml --job top-pages
  web-traffic:
    <<: *job
    command: run /examples/demo/jobs.yaml --job web-traffic
  source-skew:
    <<: *job
    command: run /examples/demo/jobs.yaml --job source-skew
  response-sizes:
    <<: *job
    command: run /examples/demo/jobs.yaml --job response-sizes
  mail-sizes:
    <<: *job
    command: run /examples/demo/jobs.yaml --job mail-sizes
  large-transfers:
    <<: *job
    command: run /examples/demo/jobs.yaml --job large-transfers
  around-errors:
    <<: *job
    command: run /examples/demo/jobs.yaml --job around-errors
  failing-pages:
    <<: *job
    command: run /examples/demo/jobs.yaml --job failing-pages
  server-load:
    <<: *job
    command: run /examples/demo/jobs.yaml --job server-load
  transfer-kinds:
    <<: *job
    command: run /examples/demo/jobs.yaml --job transfer-kinds
  spam-guess:
    <<: *job
    command: run /examples/demo/jobs.yaml --job spam-guess
  request-rules:
    <<: *job
    command: run /examples/demo/jobs.yaml --job request-rules
  mail-senders:
    <<: *job
    command: run /examples/demo/jobs.yaml --job mail-senders
  furnace:
    <<: *job
    command: run /examples/furnace/jobs.yaml
  my-jobs:
    <<: *job
    command: run /compose/jobs.yaml

  # The web page and its API.
  answers:
    <<: *job
    command: run /examples/demo/jobs.yaml --job answers
    ports: ["127.0.0.1:9464:9464"]
    environment:
      <<: *job-environment
      WEIRSTAT_HTTP__TOKEN_FILE: /token/value
    volumes:
      - ./examples:/examples:ro
      - token:/token:ro
    depends_on:
      topics: { condition: service_completed_successfully }
      traffic: { condition: service_started }
      token: { condition: service_completed_successfully }

  # Makes the page's token at the first start. To see it: docker compose run --rm token cat /token/value
  token:
    # weirstat's own image has no shell.
    image: &kafka-image apache/kafka:4.4.0
    user: root
    network_mode: none
    volumes: [token:/token]
    command: [sh, -c, "test -s /token/value || head -c 24 /dev/urandom | base64 >/token/value"]

  traffic:
    <<: *weirstat
    # Only one service builds the image, as several would race to tag it.
    build: .
    command: generate --brokers kafka:19092 --rate 500
    healthcheck: { disable: true }
    depends_on:
      kafka: { condition: service_healthy }

  kafka:
    image: *kafka-image
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    environment:
      CLUSTER_ID: weirstatAAAAAAAAAAAAAQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 3
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 3
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The sample traffic never stops, so topics are capped, at about 300 MB a partition. They are not capped by age,
      # which would delete records with old timestamps before a job has read them.
      KAFKA_LOG_RETENTION_MS: -1
      KAFKA_LOG_RETENTION_BYTES: 268435456
      KAFKA_LOG_SEGMENT_BYTES: 67108864
    healthcheck:
      # Kafka's own tools would start a JVM each time.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/19092"]
      interval: 3s
      start_period: 90s

  # Makes the furnace's topic first: records that are there before a job starts are backlog, and raise no alert.
  topics:
    image: *kafka-image
    command: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --topic furnace
    depends_on:
      kafka: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.13.2
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./helm/rules:/etc/prometheus/rules:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.34.0
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./compose/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:12.3.3
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/weirstat-answers.json
    volumes:
      - ./compose/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./compose/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./helm/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  token:
  kafka:
  prometheus:
  alertmanager:
  grafana:
