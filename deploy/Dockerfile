# One image for every pqmeter service. Build it from the repository's root:
#   docker build --file deploy/Dockerfile --tag pqmeter .
# Debian 13 has OpenSSL 3.5, which post-quantum certificates need.
FROM python:3.13.7-slim-trixie AS build
RUN apt-get update && apt-get install --yes --no-install-recommends \
        build-essential ca-certificates cargo \
        libcurl4-openssl-dev libmaxminddb-dev libmnl-dev libpcap-dev librdkafka-dev libssl-dev
COPY . /source
RUN python -m venv /opt/pqmeter && /opt/pqmeter/bin/pip install --no-cache-dir /source

FROM python:3.13.7-slim-trixie
RUN apt-get update && apt-get install --yes --no-install-recommends \
        ca-certificates curl libmaxminddb0 libmnl0 libpcap0.8 librdkafka1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 pqmeter \
    && install --directory --owner pqmeter /certificates /spool
COPY --from=build /opt/pqmeter /opt/pqmeter
ENV PATH=/opt/pqmeter/bin:$PATH
USER pqmeter
WORKDIR /home/pqmeter
CMD ["pqmeter", "--help"]
