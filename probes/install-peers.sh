#!/usr/bin/env bash
# Installs what the probe's tests need from conda-forge, and tells the build folder where it is:
#   FOLDER/peers              a link to OpenSSL 3.5 or later, with nginx, curl and Caddy
#   FOLDER/openssl-3.0.root   the OPENSSL_ROOT_DIR of an OpenSSL 3.0, empty for the system's
set -euo pipefail
# shellcheck source=probes/conda.sh
source "$(dirname "$0")/conda.sh"

require() {
    conda_environment "$@" && return
    echo "The tests need programs from conda-forge, and could not install them. If you have no" \
        "conda tool, install one (it needs no root): \"\$SHELL\" <(curl -L micro.mamba.pm/install.sh)" >&2
    exit 1
}

mkdir -p "$1"
require peers "$CONDA_OPENSSL" nginx curl caddy
ln -sfn "$CACHE/peers" "$1/peers"

if [[ $(system_openssl_version) == 3.0 ]]; then
    : >"$1/openssl-3.0.root"
else
    require openssl-3.0 'openssl=3.0'
    echo "$CACHE/openssl-3.0" >"$1/openssl-3.0.root"
fi
