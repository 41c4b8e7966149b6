{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- range $name, $job := include "weirstat.jobs" . | fromJson }}
{{- /* KEDA would start a job that is being reset. */}}
{{- if not (has $name $.Values.reset) }}
{{- $this := dict "root" $ "name" $name }}
{{- $topics := list }}
{{- range $job.inputs | default (dict "input" $job.input) }}
{{- $topics = append $topics .topic }}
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
    {{- range $topic := uniq $topics }}
    - type: kafka
      metadata:
        {{- $group := printf "%s.%s" ($.Values.kafka.name_prefix | default "weirstat") $name }}
        {{- $metadata := dict "bootstrapServers" $.Values.kafka.brokers "consumerGroup" $group "topic" $topic }}
        {{- $_ := set $metadata "lagThreshold" (int64 $keda.lagThreshold | toString) }}
        {{- mergeOverwrite $metadata $keda.metadata | toYaml | nindent 8 }}
      {{- with $keda.authentication }}
      authenticationRef:
        name: {{ . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
