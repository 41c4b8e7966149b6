{{- range $name, $job := include "weirstat.jobs" . | fromJson }}
{{- $this := dict "root" $ "name" $name "job" $job }}
{{- $settings := include "weirstat.deployment" $this | fromJson }}
{{- $selector := include "weirstat.jobSelector" $this }}
{{- $resources := $settings.resources | default dict }}
{{- $memory := dig "limits" "memory" (printf "%sMi" (include "weirstat.memoryBound" $job)) $resources }}
{{- $_ := merge $resources (dict "requests" (dict "memory" $memory) "limits" (dict "memory" $memory)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "weirstat.name" $this }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- merge (fromYaml $selector) (include "weirstat.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- if has $name $.Values.reset }}
  replicas: 0
  {{- else if or (not $.Values.keda.enabled) (eq $job.service "query") }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  # A pod that refuses its job never turns ready, so the old ones stay.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    {{- $pod := dict "root" $ "name" $name "command" "run" "settings" $settings "labels" $selector "resources" $resources }}
    {{- $_ := set $pod "serves" (eq $job.service "query") }}
    {{- include "weirstat.pod" (set $pod "configMap" (include "weirstat.configName" $this)) | nindent 4 }}
{{- end }}
