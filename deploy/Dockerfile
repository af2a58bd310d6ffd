# From the repository's root: docker build -f deploy/Dockerfile -t fleet .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/ ./examples/fleet ./cmd/tine

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /bin/
USER 65532:65532
EXPOSE 8080
# The master is PID 1, and needs no init. Stop it with: docker stop --timeout 30
ENTRYPOINT ["/bin/fleet", "-addr", ":8080"]
