# prometheus --config.file=prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The rules and the dashboard expect this job name.
  - job_name: howdah
    metrics_path: /prometheus
    static_configs:
      # Each agent's --monitor address.
      - targets: ["127.0.0.1:41414"]
