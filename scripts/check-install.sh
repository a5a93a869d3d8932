#!/usr/bin/env bash
# Installs the packed tarball, and the last commit by its git URL, into empty folders, and runs a fleet from each.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

(cd "$repository" && npm pack --silent --pack-destination "$scratch" >/dev/null)

for source in "$scratch"/rookery-*.tgz "git+file://$repository"; do
  echo "Installing $source on Node $(node --version)"
  cd "$(mktemp -d "$scratch/app.XXXX")"
  echo '{ "private": true, "type": "module" }' >package.json
  npm install --silent "$source" zod @types/node
  cp -r "$repository/examples/support-tickets" .
  node support-tickets/fleet.js
  npx rookery run 'Hello.' --mock
  # The published types must compile with only the package's own dependencies.
  node -p 'Object.entries(require("rookery/package.json").exports).filter(([, files]) => files.types)
    .map(([path], at) => `export * as part${at} from "rookery${path.slice(1)}";`).join("\n")' >types.ts
  "$repository/node_modules/.bin/tsc" --noEmit --strict --module nodenext --lib esnext --types node types.ts
done
