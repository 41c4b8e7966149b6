global:
  # As short as the example jobs' windows, so that each is seen.
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [/etc/prometheus/rules/*.yaml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: weirstat
    # Every job's container answers to this name, so new services and replicas need no entry here.
    dns_sd_configs:
      - { names: [weirstat-job], type: A, port: 9464, refresh_interval: 5s }
    relabel_configs:
      - { target_label: namespace, replacement: compose }
