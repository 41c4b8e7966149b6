{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "weirstat.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "weirstat.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "rules/weirstat.yaml" | nindent 2 }}
{{- end }}
