# Scrapes the request counts and latencies that `liptell serve` publishes at /metrics.
scrape_configs:
  - job_name: liptell
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:3000"]
