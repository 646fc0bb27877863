# The deployments. `liptell up` applies them to its own worker's pool. For any other pool:
#   PREFECT_DEFAULT_WORK_POOL_NAME=POOL prefect deploy --all
# With no `pull` steps, a worker needs this workspace at this path.
deployments:
  - name: liptell
    entrypoint: flows/retrain.py:retrain
    # A limit holds within one deployment, so the schedule and the trigger share this one.
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    schedules:
      - slug: nightly
        cron: "0 2 * * *"
        timezone: UTC
        parameters: {cooldown_hours: 6} # since the newest version; a run on demand has none
    triggers:
      - name: Retrain on drift
        type: event
        expect: [liptell.drift.detected]
        parameters: {cooldown_hours: 6}

  - name: liptell
    entrypoint: flows/monitor.py:monitor
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    schedules:
      - slug: hourly
        cron: "0 * * * *"
        timezone: UTC
