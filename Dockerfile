FROM python:3.11-slim

COPY . /src
# "[train]" for the trainer; the other services need no torch.
ARG EXTRAS=""
RUN pip install --no-cache-dir "/src${EXTRAS}" && rm -r /src \
    && useradd --create-home deixis && install -d -o deixis /data

USER deixis
ENV DEIXIS_DATA_DIR=/data HF_HOME=/data/huggingface
EXPOSE 8000
CMD ["deixis", "serve", "--host", "0.0.0.0"]
