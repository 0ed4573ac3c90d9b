# The suites test Debian 12's packages. Jepsen needs Java 21, which Debian has from 13.
ARG BASE_IMAGE=docker.io/library/debian:12-slim
ARG CONTROL_IMAGE=docker.io/library/debian:13-slim
ARG GO_IMAGE=docker.io/library/golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -o /qnemesis ./cmd/qnemesis

FROM ${BASE_IMAGE} AS server
COPY --from=build /qnemesis /usr/local/bin/qnemesis
RUN install -d -o nobody /data
USER nobody
EXPOSE 5000
ENTRYPOINT ["qnemesis"]
CMD ["serve", "--listen", "0.0.0.0:5000", "--data", "/data"]

FROM ${CONTROL_IMAGE} AS control
COPY docker/add-packages /usr/local/sbin/
RUN add-packages default-jdk-headless leiningen git openssh-client gnuplot-nox graphviz
COPY adapter /qnemesis/adapter
COPY jepsen-tests /qnemesis/jepsen-tests
COPY docker/control /usr/local/bin/run-suite
WORKDIR /results
ENTRYPOINT ["run-suite"]

FROM ${BASE_IMAGE} AS node
COPY docker/add-packages /usr/local/sbin/
RUN add-packages openssh-server sudo iptables iproute2 procps psmisc \
      etcd-server gcc libc6-dev libdqlite-dev libsqlite3-dev redis-server redis-sentinel \
 && rm /etc/ssh/ssh_host_*
COPY docker/node /usr/local/bin/run-node
ENTRYPOINT ["run-node"]
