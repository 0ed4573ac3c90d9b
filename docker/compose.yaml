# ./run writes the secrets that this file needs to .env and .ssh/.

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    BASE_IMAGE: ${QNEMESIS_BASE_IMAGE:-docker.io/library/debian:12-slim}
    CONTROL_IMAGE: ${QNEMESIS_CONTROL_IMAGE:-docker.io/library/debian:13-slim}
    GO_IMAGE: ${QNEMESIS_GO_IMAGE:-docker.io/library/golang:1.26}

x-node: &node
  image: qnemesis-node
  # An init reaps the databases that the nemesis kills.
  init: true
  # Partitions need iptables. The clock is the host's, so no node may set it.
  cap_add: [NET_ADMIN]
  cap_drop: [SYS_TIME]
  environment:
    QNEMESIS_SSH_PUBLIC_KEY: ${QNEMESIS_SSH_PUBLIC_KEY:?start with docker/run}
  networks: [cluster]

services:
  server:
    image: qnemesis-server
    build: {<<: *build, target: server}
    cap_drop: [ALL]
    environment:
      QNEMESIS_TOKEN: ${QNEMESIS_TOKEN:?start with docker/run}
    ports: ["127.0.0.1:${QNEMESIS_PORT:-5000}:5000"]
    volumes: ["data:/data"]
    networks: [cluster, outside]

  control:
    image: qnemesis-control
    build: {<<: *build, target: control}
    profiles: [suite]
    init: true
    cap_drop: [SYS_TIME]
    environment:
      QNEMESIS_URL: http://server:5000
      QNEMESIS_TOKEN: ${QNEMESIS_TOKEN:?start with docker/run}
      QNEMESIS_CAMPAIGN:
      QNEMESIS_STRATEGY:
      QNEMESIS_SEED:
      QNEMESIS_FAULT_RATE:
    volumes: ["./.ssh:/run/ssh:ro", "./store:/results/store", "maven:/root/.m2"]
    networks: [cluster, outside]

  n1: {<<: *node, hostname: n1, build: {<<: *build, target: node}}
  n2: {<<: *node, hostname: n2}
  n3: {<<: *node, hostname: n3}
  n4: {<<: *node, hostname: n4}
  n5: {<<: *node, hostname: n5}

networks:
  # The databases have no passwords, and need no internet.
  cluster: {internal: true}
  outside: {}

volumes:
  data: {}
  maven: {}
