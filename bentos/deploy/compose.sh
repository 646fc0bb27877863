#!/bin/sh
# rollout: {command: [sh, bentos/deploy/compose.sh], url: "http://127.0.0.1:3000", ...}
set -eu
bentoml containerize "$LIPTELL_BENTO" --image-tag "$LIPTELL_BENTO"
docker compose --file bentos/deploy/compose.yaml up --detach --wait detector
