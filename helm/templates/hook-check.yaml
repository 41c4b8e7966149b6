{{- if .Values.check.enabled }}
{{- $jobs := include "weirstat.jobs" . | fromJson }}
{{- $name := include "weirstat.name" (dict "root" . "name" "check") }}
{{- /* A check loads every list that is a file. */}}
{{- $memory := 128 }}
{{- range $job := $jobs }}
{{- if include "weirstat.listFile" $job }}
{{- $memory = add $memory (include "weirstat.memoryBound" $job) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "weirstat.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{- include "weirstat.config" (dict "root" . "jobs" $jobs) | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "weirstat.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    {{- include "weirstat.hookPod" (dict "root" . "command" "check" "configMap" $name "memory" $memory) | nindent 4 }}
{{- end }}
