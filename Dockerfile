# A bridge: tor and sad-pt. docs/bridge.md has the variables, and the arguments for a CUDA image.
ARG BASE=debian:bookworm-slim

FROM rust:1.95-bookworm AS build
# From 1.29 on, Microsoft's builds carry telemetry.
ARG ONNXRUNTIME=onnxruntime==1.28.0
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip \
    && pip install --no-deps --no-compile --only-binary :all: --target /wheel "$ONNXRUNTIME"
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /out \
    && scripts/crate-licenses >/out/bin/crate-licenses \
    && cp /wheel/onnxruntime/capi/libonnxruntime*.so* /wheel/onnxruntime/LICENSE \
        /wheel/onnxruntime/ThirdPartyNotices.txt /out/bin/
# Debian's tor, whatever the base: Ubuntu 24.04's is 0.4.8, and the network needs 0.4.9 or later.
WORKDIR /tor
RUN apt-get update && apt-get download tor \
    && dpkg --compare-versions "$(dpkg-deb --field tor_*.deb Version)" ge 0.4.9

FROM $BASE
# policy-rc.d keeps the package from starting a tor of its own.
RUN --mount=from=build,source=/tor,target=/tor \
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d \
    && apt-get update && apt-get install -y --no-install-recommends /tor/tor_*.deb \
    && rm -r /var/lib/apt/lists/*
COPY --from=build /out/bin /usr/lib/sad-pt
COPY packaging/docker/start-bridge /usr/local/bin/
RUN ln -s ../lib/sad-pt/sad-pt /usr/bin/sad-pt

ENV SAD_PORT=8443
USER debian-tor
VOLUME /var/lib/tor
EXPOSE 8443
HEALTHCHECK --interval=10m --start-period=1m \
    CMD sad-pt bridge-line --address 127.0.0.1 2>/dev/null | sad-pt check - >/dev/null
ENTRYPOINT ["start-bridge"]
