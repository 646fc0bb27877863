# What cannot wait for a drift check. Rules on shares need 20 requests, so a quiet night is quiet.
groups:
  - name: liptell
    rules:
      - alert: LiptellDown
        expr: up{job="liptell"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: LiptellFailing
        expr: sum(increase(liptell_refusals_total{status=~"5.."}[10m])) >= 5
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanize }} requests failed or timed out in 10 minutes."

      - alert: LiptellShedding
        expr: sum(rate(liptell_refusals_total{status="429"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests have been turned away for 10 minutes. Add a replica.

      - alert: LiptellSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(liptell_stage_seconds_bucket{stage="total"}[10m]))) > 30
          and sum(increase(liptell_stage_seconds_count{stage="total"}[10m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One request in 20 takes over {{ $value | humanizeDuration }}."

      - alert: LiptellJobsWaiting
        expr: liptell_queue_depth{queue="jobs"} >= 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} jobs waiting, and has been behind for 30 minutes."

      - alert: LiptellInconclusive
        expr: |
          sum(increase(liptell_verdicts_total{label="inconclusive"}[30m]))
            / sum(increase(liptell_verdicts_total[30m])) > 0.3
          and sum(increase(liptell_verdicts_total[30m])) >= 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of verdicts are inconclusive."

      - alert: LiptellUnreadable
        expr: |
          sum(increase(liptell_refusals_total{status="422"}[30m])) >= 20
          and sum(increase(liptell_refusals_total{status="422"}[30m]))
            > (sum(increase(liptell_verdicts_total[30m])) or vector(0)) / 4
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of uploads cannot be read. No drift check sees these.

      - alert: LiptellLogDropping
        expr: increase(liptell_log_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is losing predictions from the log. Check its disk or bucket."

      - alert: LiptellModelNotLoaded
        expr: increase(liptell_model_load_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load a new model, and still serves the old one."

      - alert: LiptellVersionsDiffer
        expr: max(liptell_model_version) != min(liptell_model_version)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Replicas have served different versions for 30 minutes.

      - alert: LiptellShadowDisagrees
        expr: |
          (
            sum(increase(liptell_shadow_total{label="real", shadow_label="fake"}[1h])
              or increase(liptell_shadow_total{label="fake", shadow_label="real"}[1h]))
          ) / sum(increase(liptell_shadow_total[1h])) > 0.2
          and sum(increase(liptell_shadow_total[1h])) >= 20
        labels: {severity: info}
        annotations:
          summary: "The challenger contradicts {{ $value | humanizePercentage }} of verdicts."
