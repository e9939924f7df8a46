# docs/operations.md says how to run this image, and what of it is tested.
FROM debian:13-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
RUN make deb && mv build/keepwatch_*.deb /keepwatch.deb

FROM debian:13-slim
COPY --from=build /keepwatch.deb /tmp/keepwatch.deb
# A fixed id, so that a volume stays readable from one image to the next.
RUN groupadd --gid 10001 keepwatch \
    && useradd --uid 10001 --gid keepwatch --home-dir /var/lib/keepwatch --shell /usr/sbin/nologin keepwatch \
    && apt-get update \
    && apt-get install -y --no-install-recommends curl /tmp/keepwatch.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/keepwatch.deb

USER 10001:10001
ENV STATE_DIR=/var/lib/keepwatch METRICS_ADDR=9464
VOLUME /var/lib/keepwatch
WORKDIR /etc/keepwatch
# A standby answers 503 but is in good order, so this reads the verdict and not the status.
HEALTHCHECK --start-period=1m \
    CMD answer=$(curl -sS --max-time 10 --noproxy '*' "http://127.0.0.1:${METRICS_ADDR##*:}/healthz"); \
    echo "$answer"; echo "$answer" | head -n 1 | grep -qxE 'ok|standby'
ENTRYPOINT ["keepwatch"]
CMD ["--help"]
