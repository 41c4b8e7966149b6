{{- if .Values.podDisruptionBudget.enabled }}
{{- range $name, $_ := include "weirstat.jobs" . | fromJson }}
{{- $this := dict "root" $ "name" $name }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "weirstat.name" $this }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weirstat.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  # No pod is ready while Kafka is away, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "weirstat.jobSelector" $this | nindent 6 }}
{{- end }}
{{- end }}
