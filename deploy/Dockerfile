# From the project's root: docker build -f deploy/Dockerfile -t REGISTRY/sandtable .
FROM rust:1.95 AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:stable-slim
COPY --from=build /usr/local/bin/sandtable /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["sandtable"]
