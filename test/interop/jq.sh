#!/usr/bin/env bash
# Prints the folder that holds jq. If there is none on PATH, micromamba installs one into .cache/jq.
set -euo pipefail
prefix="$(cd "$(dirname "$0")/../.." && pwd)/.cache/jq"

if ! jq=$(PATH=$PATH:$prefix/bin command -v jq); then
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge jq=1.8.2 >&2
  jq=$prefix/bin/jq
fi
dirname "$jq"
