# Nothing here names an architecture, so `--platform linux/amd64,linux/arm64` builds both.
FROM rust:1.100.1-slim-bookworm AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends build-essential pkg-config libssl-dev libcurl4-openssl-dev

WORKDIR /source
COPY . .
ARG TARGETARCH
# Cargo judges by modification times, and the cache may have been filled from a newer checkout.
RUN --mount=type=cache,id=weirstat-registry-$TARGETARCH,target=/usr/local/cargo/registry \
    --mount=type=cache,id=weirstat-target-$TARGETARCH,target=/source/target \
    find . -path ./target -prune -o -type f -exec touch {} + \
 && cargo build --release --locked --package weirstat \
 && install -D --strip target/release/weirstat /image/usr/local/bin/weirstat

# The libraries that the binary loads, each with its licence and the package record that scanners look for.
RUN set -eu; \
    mkdir -p /image/var/lib/dpkg/status.d; \
    for library in $(ldd /image/usr/local/bin/weirstat | grep -o '/[^ ]*') /usr/lib/*/ossl-modules/legacy.so; do \
      package=$(dpkg --search "*/${library##*/}" | head -n 1 | cut -d: -f1); \
      dpkg --status "$package" >"/image/var/lib/dpkg/status.d/$package"; \
      cp --parents --dereference "$library" "/usr/share/doc/$package/copyright" /image; \
    done; \
    cp --parents --dereference /etc/os-release /etc/ssl/certs/ca-certificates.crt /image; \
    install -D -m 644 LICENSE /image/usr/share/doc/weirstat/LICENSE
# For runs on files, which may sort them or keep their history there.
RUN install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
    WEIRSTAT_HTTP__LISTEN=0.0.0.0:9464
USER 65532:65532
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["weirstat", "probe"]
ENTRYPOINT ["weirstat"]
CMD ["--help"]
