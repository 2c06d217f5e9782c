# A small fleet: probes -> Kafka -> ingest -> ClickHouse -> API and Superset. docs/fleet.md says how
# to make the .env file that holds the secrets. Ports are published on loopback only.
name: pqmeter

x-pqmeter: &pqmeter
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

x-store: &store
  PQMETER_STORE: http://pqmeter@clickhouse:8123/pqmeter
  PQMETER_STORE_PASSWORD: ${PQMETER_STORE_PASSWORD:?set it in .env, as docs/fleet.md shows}
  PQMETER_PSEUDONYM_KEY: ${PQMETER_PSEUDONYM_KEY:-}

x-dashboard-user: &dashboard-user
  PQMETER_DASHBOARD_PASSWORD: ${PQMETER_DASHBOARD_PASSWORD:?set it in .env, as docs/fleet.md shows}

x-checks: &checks
  interval: 5s
  timeout: 20s
  retries: 12
  start_period: 60s

x-probe: &probe
  <<: *pqmeter
  entrypoint:
    - pqmeter-probe
    - --target=target:4433
    - --ca=/certificates/ca.pem
    - --arm=X25519
    - --arm=X25519MLKEM768
    - --interval=500ms
    - --experiment=local-fleet
    - --output=kafka://kafka:19092
    - --spool=/spool
  depends_on:
    target: { condition: service_healthy }
    ingest: { condition: service_healthy }

services:
  kafka:
    image: apache/kafka:4.2.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,CONTROLLER://:19093,HOST://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_MESSAGE_TIMESTAMP_TYPE: LogAppendTime
      KAFKA_NUM_PARTITIONS: 12
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checks
      interval: 15s
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  clickhouse:
    image: clickhouse/clickhouse-server:26.11
    restart: unless-stopped
    environment:
      <<: *dashboard-user
      CLICKHOUSE_DB: pqmeter
      CLICKHOUSE_USER: pqmeter
      CLICKHOUSE_PASSWORD: ${PQMETER_STORE_PASSWORD:?set it in .env, as docs/fleet.md shows}
    ports: ["127.0.0.1:8123:8123"]
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/clickhouse-dashboards.xml:/etc/clickhouse-server/users.d/dashboards.xml:ro
    ulimits:
      nofile: 262144
    healthcheck:
      <<: *checks
      # By name: while the image creates the database, a temporary server answers on loopback.
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://clickhouse:8123/ping"]

  migrate:
    <<: *pqmeter
    restart: "no"
    command: [pqmeter, migrate]
    environment: *store
    depends_on:
      clickhouse: { condition: service_healthy }

  ingest:
    <<: *pqmeter
    command: [pqmeter, ingest, "--kafka=kafka:19092", --metrics-port=9464]
    environment: *store
    depends_on:
      kafka: { condition: service_healthy }
      migrate: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      test: [CMD, curl, --fail, --silent, --output, /dev/null, "http://127.0.0.1:9464/metrics"]

  api:
    <<: *pqmeter
    command: [pqmeter, serve, --host=0.0.0.0]
    environment:
      <<: *store
      PQMETER_READ_TOKEN: ${PQMETER_READ_TOKEN:?set it in .env, as docs/fleet.md shows}
      PQMETER_WRITE_TOKEN: ${PQMETER_WRITE_TOKEN:?set it in .env, as docs/fleet.md shows}
      PQMETER_ADMIN_TOKEN: ${PQMETER_ADMIN_TOKEN:-}
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/readyz"]

  superset:
    <<: *pqmeter
    build:
      context: .
      dockerfile: deploy/Dockerfile.superset
    command: [python, -m, pqmeter_superset, --home=/superset, --host=0.0.0.0]
    environment:
      <<: *dashboard-user
      PQMETER_DASHBOARD_STORE: http://dashboards@clickhouse:8123/pqmeter
    ports: ["127.0.0.1:8088:8088"]
    volumes: ["superset:/superset"]
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      start_period: 180s
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8088/health")

  certificates:
    <<: *pqmeter
    restart: "no"
    # Once only: running probes keep the CA that they started with.
    command:
      - sh
      - -c
      - test -s /certificates/key.pem || pqmeter-certs --out=/certificates --san=target --days=3650
    volumes: ["certificates:/certificates"]

  target:
    <<: *pqmeter
    command:
      - pqmeter-server
      - --listen=0.0.0.0:4433
      - --cert=/certificates/chain.pem
      - --key=/certificates/key.pem
    volumes: ["certificates:/certificates:ro"]
    depends_on:
      certificates: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      test: [CMD, curl, --silent, --head, --cacert, /certificates/ca.pem, "https://target:4433/"]

  probe-1:
    <<: *probe
    command: [--vantage=local-1]
    volumes: ["certificates:/certificates:ro", "spool-1:/spool"]

  probe-2:
    <<: *probe
    command: [--vantage=local-2]
    volumes: ["certificates:/certificates:ro", "spool-2:/spool"]

  probe-3:
    <<: *probe
    command: [--vantage=local-3]
    volumes: ["certificates:/certificates:ro", "spool-3:/spool"]

volumes:
  kafka:
  clickhouse:
  superset:
  certificates:
  spool-1:
  spool-2:
  spool-3:
