{{/* Templates take the chart's context, or where they say so a dict with it as `root`. */}}

{{- define "weirstat.fullname" -}}
{{ contains "weirstat" .Release.Name | ternary .Release.Name (printf "%s-weirstat" .Release.Name) }}
{{- end }}

{{/* Text as a Kubernetes name with room for a suffix. One that had to change ends in a hash, to stay apart from others. */}}
{{- define "weirstat.slug" -}}
{{- $slug := . | lower | replace "_" "-" | trunc 52 | trimAll "-" -}}
{{ eq $slug . | ternary . (printf "%s-%s" (trunc 45 $slug) (sha256sum . | trunc 6) | trimAll "-") }}
{{- end }}

{{/* Takes `root` and `name`. */}}
{{- define "weirstat.name" -}}
{{ include "weirstat.slug" (printf "%s-%s" (include "weirstat.fullname" .root) .name) }}
{{- end }}

{{- define "weirstat.releaseSelector" -}}
app.kubernetes.io/name: weirstat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes `root` and `name`. */}}
{{- define "weirstat.jobSelector" -}}
{{ include "weirstat.releaseSelector" .root }}
app.kubernetes.io/component: job
weirstat/job: {{ include "weirstat.slug" .name | quote }}
{{- end }}

{{- define "weirstat.labels" -}}
{{ include "weirstat.releaseSelector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
