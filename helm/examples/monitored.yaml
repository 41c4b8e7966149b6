# Everything optional, for a cluster with KEDA and a kube-prometheus-stack release named `monitoring`.
kafka:
  brokers: kafka:9092
podMonitor:
  enabled: true
  labels: { release: monitoring }
prometheusRule:
  enabled: true
  labels: { release: monitoring }
dashboards:
  enabled: true
keda:
  enabled: true
networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
