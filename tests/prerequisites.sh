#!/usr/bin/env bash
# Names what the tests need and cannot install without root, before any slow step.
set -euo pipefail
PATH=$PATH:/usr/sbin

packages=()
while read -r program package; do
    command -v "$program" >/dev/null || packages+=("$package")
done <<LIST
clang clang libclang-rt-dev
chromium chromium
java default-jre-headless
mvn maven
ip iproute2
strace strace
tshark tshark
haproxy haproxy
prometheus prometheus
LIST
while read -r header package; do
    ${CC:-cc} -E -include "$header" -x c /dev/null &>/dev/null || packages+=("$package")
done <<LIST
openssl/ssl.h build-essential libssl-dev
librdkafka/rdkafka.h librdkafka-dev
curl/curl.h libcurl4-openssl-dev
maxminddb.h libmaxminddb-dev
libmnl/libmnl.h libmnl-dev
pcap/pcap.h libpcap-dev
LIST

status=0
if ((${#packages[@]})); then
    echo "The tests need more. On Debian: sudo apt-get install ${packages[*]}" >&2
    status=1
fi
if ! command -v micromamba mamba conda >/dev/null; then
    echo "The tests take OpenSSL 3.5, nginx and curl from conda-forge, and so need micromamba" \
        'or conda on the PATH. Install it: bash <(curl -L https://micro.mamba.pm/install.sh)' >&2
    status=1
fi
exit $status
