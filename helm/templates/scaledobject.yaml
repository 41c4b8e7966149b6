{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- range $name, $job := include "weirstat.jobs" . | fromJson }}
{{- /* KEDA would start a job that is being reset, and a query job has no input to keep up with. */}}
{{- if not (or (has $name $.Values.reset) (eq $job.service "query")) }}
{{- $this := dict "root" $ "name" $name }}
{{- $triggers := list }}
{{- if $keda.prometheus }}
  {{- $query := printf "max(weirstat_replicas_needed{namespace=%q, job_name=%q})" $.Release.Namespace $name }}
  {{- /* A replica for each unit of the metric. With no data, the replicas stay as they are. */}}
  {{- $triggers = list (dict "serverAddress" $keda.prometheus "query" $query "threshold" "1" "ignoreNullValues" "false") }}
{{- else }}
  {{- $group := printf "%s.%s" ($.Values.kafka.name_prefix | default "weirstat") $name }}
  {{- range $job.inputs | default (dict "input" $job.input) }}
    {{- /* More replicas do not load a look-up table sooner. */}}
    {{- if not .table }}
      {{- $metadata := dict "bootstrapServers" $.Values.kafka.brokers "consumerGroup" $group "topic" .topic }}
      {{- $triggers = set $metadata "lagThreshold" (int64 $keda.lagThreshold | toString) | append $triggers }}
    {{- end }}
  {{- end }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "weirstat.name" $this }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weirstat.labels" $ | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "weirstat.name" $this }}
  minReplicaCount: {{ $keda.minReplicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  triggers:
    {{- range $metadata := uniq $triggers }}
    - type: {{ empty $keda.prometheus | ternary "kafka" "prometheus" }}
      metadata:
        {{- mergeOverwrite $metadata $keda.metadata | toYaml | nindent 8 }}
      {{- with $keda.authentication }}
      authenticationRef:
        name: {{ . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
