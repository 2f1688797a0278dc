FROM caddy:2 AS proxy

# A volume takes its owner from the image, and the official one's folders are root's.
RUN adduser -D -u 1000 proxy-user && chown -R proxy-user /data /config
COPY deploy/Caddyfile /etc/caddy/Caddyfile
USER proxy-user


FROM python:3.11-slim AS deixis

# libx11-6 for the simulator: the software renderer links to it, though it opens no display.
ARG PACKAGES=""
RUN if [ -n "$PACKAGES" ]; then \
        apt-get update && apt-get install --yes --no-install-recommends $PACKAGES && rm -r /var/lib/apt/lists/*; \
    fi

COPY . /src
# Such as "[train,publish]". The compose file says which services need which.
ARG EXTRAS=""
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src${EXTRAS}" && rm -r /src \
    && useradd --create-home deixis && install -d -o deixis /data

USER deixis
ENV DEIXIS_DATA_DIR=/data HF_HOME=/data/huggingface
EXPOSE 8000
CMD ["deixis", "serve", "--host", "0.0.0.0"]
