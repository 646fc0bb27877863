#!/bin/sh
# rollout: {command: [sh, bentos/deploy/bentocloud.sh], url: ..., ...}
# After `bentoml cloud login` and `bentoml secret create liptell LIPTELL_API_TOKEN=... LIPTELL_LOG=...`.
set -eu
if bentoml deployment get liptell >/dev/null 2>&1; then
  bentoml deployment update liptell --bento "$LIPTELL_BENTO"
else
  bentoml deploy "$LIPTELL_BENTO" --name liptell --secret liptell --env BENTOML_HOST=0.0.0.0
fi
