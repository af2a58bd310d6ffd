# From the repository's root: docker build -f deploy/Dockerfile -t fleet .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/ ./examples/fleet ./cmd/tine
RUN mkdir -p /skeleton/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# Large uploads spill to /tmp.
COPY --from=build --chown=65532:65532 /skeleton/ /
COPY --from=build /out/ /bin/
USER 65532:65532
EXPOSE 8080
# The master is PID 1, and needs no init. Stop it with: docker stop -t 30
ENTRYPOINT ["/bin/fleet", "-addr", ":8080"]
