{{- range $name, $job := include "weirstat.jobs" . | fromJson }}
{{- $this := dict "root" $ "name" $name "job" $job }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "weirstat.configName" $this }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weirstat.labels" $ | nindent 4 }}
data:
  {{- include "weirstat.jobConfig" $this | nindent 2 }}
{{- end }}
