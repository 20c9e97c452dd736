#!/usr/bin/env bash
# Installs what is missing, then runs skytally with these arguments.
set -euo pipefail
source "$(dirname "$0")/install.sh"

if nvidia-smi -L >/dev/null 2>&1; then install gpu; else install ""; fi
exec skytally "$@"
