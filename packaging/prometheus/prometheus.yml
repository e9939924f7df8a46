# A whole Prometheus configuration for one keeper and one relay on this host.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: keepwatch
    static_configs:
      - targets: ["127.0.0.1:9464", "127.0.0.1:9465"]
