{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "weirstat.name" (dict "root" . "name" "dashboards") }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (include "weirstat.labels" . | fromYaml) .Values.dashboards.labels | toYaml | nindent 4 }}
data:
  {{- (.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
