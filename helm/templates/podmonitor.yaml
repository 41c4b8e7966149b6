{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "weirstat.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "weirstat.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  # This gives job="weirstat", by which the rules know their targets.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "weirstat.releaseSelector" . | nindent 6 }}
      app.kubernetes.io/component: job
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
{{- end }}
