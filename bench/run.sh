#!/usr/bin/env bash
# Installs the peers and a packed copy of this checkout under bench/, then runs the benchmark. See --help.
set -euo pipefail
cd "$(dirname "$0")"

packed="$(mktemp -d)"
trap 'rm -rf "$packed"' EXIT
(cd .. && npm pack --loglevel error --pack-destination "$packed") >"$packed/log" 2>&1 || { cat "$packed/log" >&2; exit 1; }

# While no dependency changes, replacing Rookery's own files is a whole install.
stamp="$({ node --version; cat package-lock.json ../package.json; } | cksum)"
if [ "$stamp" = "$(cat node_modules/rookery/.stamp 2>/dev/null)" ]; then
  rm -rf node_modules/rookery/dist
  tar -xzf "$packed"/*.tgz -C node_modules/rookery --strip-components 1
else
  echo 'Installing the peers and Rookery.' >&2
  npm ci --loglevel error --ignore-scripts >&2
  npm install --loglevel error --ignore-scripts --no-save "$packed"/*.tgz >&2
  echo "$stamp" >node_modules/rookery/.stamp
fi

node main.ts "$@"
