route:
  receiver: me
  group_by: [alertname, job_name, alert]
  group_wait: 5s

receivers:
  # Alerts show at http://127.0.0.1:9093. To be told, add `slack_configs`, `email_configs` or `webhook_configs` here.
  - name: me
