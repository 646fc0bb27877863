# One GPU Bento on one machine. compose.sh builds its image and starts it.
name: liptell
services:
  detector:
    image: ${LIPTELL_BENTO:?set it to the tag that liptell build printed}
    restart: unless-stopped
    stop_grace_period: 6m # requests under way may take LIPTELL_TIMEOUT_SECONDS
    ports: ["127.0.0.1:3000:3000"] # put a proxy with TLS in front, for other machines
    environment:
      BENTOML_HOST: 0.0.0.0
      LIPTELL_API_TOKEN: ${LIPTELL_API_TOKEN:?the service needs a token}
      LIPTELL_STATE: /state
      # Passed on if they are set. Without LIPTELL_LOG, the log is on the volume.
      LIPTELL_LOG:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_ENDPOINT_URL:
    volumes: ["state:/state"]
    depends_on:
      owner: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/readyz')"]
      start_period: 5m
    deploy: # delete this for a CPU Bento
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
  owner: # a new volume belongs to root, and the service is not root
    image: ${LIPTELL_BENTO}
    user: root
    entrypoint: [chown, "bentoml:bentoml", /state]
    volumes: ["state:/state"]
volumes:
  state:
