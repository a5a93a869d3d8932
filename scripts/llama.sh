#!/usr/bin/env bash
# Installs llama.cpp from conda-forge, once, and prints the folder that holds its commands.
#   PATH="$PATH:$(scripts/llama.sh)" npm run test:real
set -euo pipefail

prefix="${XDG_CACHE_HOME:-$HOME/.cache}/rookery-tools/llama"
if [ ! -f "$prefix/.installed" ]; then
  command -v micromamba >/dev/null || { echo "Installing llama.cpp needs micromamba: https://mamba.readthedocs.io" >&2; exit 1; }
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge 'llama.cpp=*=cpu*' >&2
  touch "$prefix/.installed"
fi
echo "$prefix/bin"
