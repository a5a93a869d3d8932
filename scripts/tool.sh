#!/usr/bin/env bash
# Installs a program from conda-forge, once, and prints the folder that holds its commands.
#   PATH="$(scripts/tool.sh node24):$PATH"
set -euo pipefail

case "${1:-}" in
  node20) package='nodejs=20.20' ;;
  node24) package='nodejs=24' ;;
  llama) package='llama.cpp=*=cpu*' ;;
  *) echo "usage: $0 node20|node24|llama" >&2; exit 2 ;;
esac

prefix="${XDG_CACHE_HOME:-$HOME/.cache}/rookery-tools/$1"
if [ ! -f "$prefix/.installed" ]; then
  command -v micromamba >/dev/null || { echo "Installing $package needs micromamba: https://mamba.readthedocs.io" >&2; exit 1; }
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package" >&2
  touch "$prefix/.installed"
fi
echo "$prefix/bin"
