#!/usr/bin/env bash
# Installs what `npm run test:deployment` needs, on Debian with micromamba. All but Chromium goes into .cache/deployment.
set -euo pipefail
cd "$(dirname "$0")/../.."
cache=$PWD/.cache/deployment
mkdir -p "$cache"

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# conda FOLDER PACKAGE...
conda() {
  local prefix=$cache/$1
  shift
  [[ -f $prefix.stamp && $(<"$prefix.stamp") == "$*" ]] && return
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix.stamp"
}

conda kubernetes kubernetes-server=1.34 kubernetes-client=1.34 etcd bubblewrap
# Debian's build has no Kubernetes service discovery.
conda prometheus prometheus
# The Dockerfile's steps are replayed on the image's own major version.
conda node "nodejs=$(sed -En 's/^FROM node:([0-9]+).*/\1/p' Dockerfile | head -n 1)"
# The active LTS release, for node-versions.test.ts.
conda node-26 nodejs=26

# conda-forge has no promtool. Debian's package is only unpacked, since installing it would start a Prometheus.
if [[ ! -f $cache/promtool.stamp ]]; then
  as_root apt-get update -qq
  mkdir -p "$cache/promtool"
  (
    cd "$cache/promtool"
    apt-get download -qq '?or(?exact-name(prometheus),?exact-name(promtool))' # Its own package from Debian 13.
    for package in *.deb; do dpkg --extract "$package" . && rm "$package"; done
  )
  touch "$cache/promtool.stamp"
fi

if [[ ! -v CHROMIUM ]] && ! command -v chromium >/dev/null; then
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium
fi
