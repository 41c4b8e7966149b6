{{- range $name, $job := include "weirstat.jobs" . | fromJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "weirstat.configName" (dict "root" $ "name" $name "job" $job) }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weirstat.labels" $ | nindent 4 }}
data:
  {{- include "weirstat.config" (dict "root" $ "jobs" (dict $name $job)) | nindent 2 }}
{{- end }}
