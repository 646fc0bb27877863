# Scrapes what `liptell serve` publishes at /metrics, and evaluates the alert rules.
global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: liptell
    static_configs:
      - targets: ["127.0.0.1:3000"]
