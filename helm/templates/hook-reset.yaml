{{- range $name, $job := include "weirstat.jobs" . | fromJson }}
{{- if has $name $.Values.reset }}
{{- $this := dict "root" $ "name" $name "job" $job }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "weirstat.name" $this }}-reset
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weirstat.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-output-log-policy: hook-failed
spec:
  # A reset is refused until the last replica has left.
  backoffLimit: 3
  # Its log says what will be published again.
  ttlSecondsAfterFinished: 3600
  template:
    {{- $pod := dict "root" $ "name" $name "command" "reset" "memory" 128 }}
    {{- include "weirstat.hookPod" (set $pod "configMap" (include "weirstat.configName" $this)) | nindent 4 }}
{{- end }}
{{- end }}
