#!/bin/sh
# rollout: {command: [sh, bentos/deploy/kubernetes.sh, REGISTRY/TEAM], url: ..., ...}
set -eu
image="$1/$LIPTELL_BENTO"
bentoml containerize "$LIPTELL_BENTO" --image-tag "$image"
docker push "$image"
sed "s|image: IMAGE|image: $image|" bentos/deploy/kubernetes.yaml | kubectl apply --filename -
kubectl rollout status deployment/liptell --timeout 15m
