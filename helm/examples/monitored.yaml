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
  prometheus: http://prometheus-operated.monitoring:9090
networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  pageFrom:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: ingress }
