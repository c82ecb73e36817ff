# Two servers and their database on one machine, with the simulated cloud, to try a takeover.
# Set BERTH_STORE_KEY, BERTH_TOKEN and PGPASSWORD first, each to the output of `openssl rand -hex 32`.
x-server: &server
  build: ../..
  restart: unless-stopped
  depends_on:
    database: { condition: service_healthy }
  environment:
    BERTH_CONFIG: /etc/berth.toml
    BERTH_STORE_KEY: ${BERTH_STORE_KEY:?}
    BERTH_TOKEN: ${BERTH_TOKEN:?}
    PGPASSWORD: ${PGPASSWORD:?}

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: berth
      POSTGRES_PASSWORD: ${PGPASSWORD:?}
    healthcheck: { test: pg_isready --host 127.0.0.1 --username berth, interval: 1s, retries: 60 }
    volumes: ["database:/var/lib/postgresql/data"]
  one:
    <<: *server
    ports: ["127.0.0.1:7410:7410"]
    volumes: ["./berth.toml:/etc/berth.toml:ro", "one:/var/lib/berth"]
  two:
    <<: *server
    ports: ["127.0.0.1:7420:7410"]
    volumes: ["./berth.toml:/etc/berth.toml:ro", "two:/var/lib/berth"]

volumes: { database: {}, one: {}, two: {} }
