# From the root of the repository: docker build -f deploy/Dockerfile --build-arg VERSION="$(git describe --always)" -t ringonce .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/ringonce ./cmd/ringonce && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ringonce /usr/local/bin/ringonce
COPY --from=build --chown=65532:65532 /out/data /var/lib/ringonce
USER 65532:65532
WORKDIR /var/lib/ringonce
VOLUME /var/lib/ringonce
EXPOSE 8080 8081
ENTRYPOINT ["/usr/local/bin/ringonce"]
CMD ["run", "--config", "/etc/ringonce/ringonce.yaml"]
