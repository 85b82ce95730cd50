# The base can be any Debian image whose python3 is 3.11 or later.
ARG BASE=docker.io/library/debian:trixie-slim

FROM $BASE AS system
# tini passes signals on, curl checks the health, and the font draws Chinese, Japanese and Korean.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates curl fonts-noto-cjk python3 tini \
    && rm -rf /var/lib/apt/lists/*

FROM system AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY . /source
RUN python3 -m venv /opt/picledger \
    && /opt/picledger/bin/pip install --no-cache-dir '/source[postgres,s3]'

FROM system
COPY --from=build /opt/picledger /opt/picledger
RUN useradd --uid 1000 --create-home picledger \
    && install --directory --owner picledger --group picledger --mode 700 /data
USER 1000:1000
ENV PATH=/opt/picledger/bin:$PATH \
    PICLEDGER_HOME=/data \
    PICLEDGER_HOST=0.0.0.0 \
    PICLEDGER_PORT=8765
VOLUME /data
EXPOSE 8765
# The long start period leaves time to migrate a large store.
HEALTHCHECK --interval=30s --timeout=10s --start-period=10m \
    CMD curl --fail --silent --show-error --noproxy '*' "http://127.0.0.1:$PICLEDGER_PORT/healthz"
ENTRYPOINT ["tini", "--", "picledger"]
CMD ["serve"]
