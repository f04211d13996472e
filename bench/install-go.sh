#!/bin/sh
# install-go.sh [BUILD]: installs Go 1.26 from conda-forge into BUILD/go, where run.py finds it.
set -eu

if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba on PATH. Or install Go 1.26 from https://go.dev/dl/." >&2
    exit 1
fi
build=${1:-$(dirname "$0")/../build}
mkdir -p "$build"
exec micromamba create --yes --prefix "$(cd "$build" && pwd)/go" --channel conda-forge 'go-nocgo=1.26'
