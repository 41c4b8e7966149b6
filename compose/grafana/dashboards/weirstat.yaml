apiVersion: 1
providers:
  - name: weirstat
    type: file
    options:
      path: /etc/grafana/dashboards
