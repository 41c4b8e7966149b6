{{/* The jobs to run, as JSON. */}}
{{- define "weirstat.jobs" -}}
{{- $jobs := .Values.jobs | default (.Files.Get "demo/jobs.yaml" | fromYaml).jobs -}}
{{- if not $jobs -}}
  {{- fail "set `jobs`; the examples are missing, as helm/demo is not a link to examples/demo" -}}
{{- end -}}
{{- range concat .Values.reset (keys .Values.deployments) -}}
  {{- if not (hasKey $jobs .) -}}
    {{- fail (printf "`reset` or `deployments` names `%s`, but the jobs are %s" . (keys $jobs | sortAlpha | join ", ")) -}}
  {{- end -}}
{{- end -}}
{{- range $name, $job := $jobs -}}
  {{- if and (eq $job.service "query") (has $name $.Values.reset) -}}
    {{- fail (printf "`reset` names `%s`, but a query job has no state; reset the jobs that it serves" $name) -}}
  {{- end -}}
  {{- range list $job.aggregates $job.select $job.alerts $job.inputs $job.define $job.levels -}}
    {{- if and (kindIs "map" .) (or (hasKey . "true") (hasKey . "false")) -}}
      {{- fail (printf "job `%s` has a name such as n or y, which Helm reads as a boolean; put it in quotes" $name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{ toJson $jobs }}
{{- end }}

{{/* The path of a job's list, if that is a file. Takes the job. */}}
{{- define "weirstat.listFile" -}}
{{- $list := .allow | default .deny -}}
{{ if kindIs "map" $list }}{{ $list.file }}{{ end }}
{{- end }}

{{/* Where the page's token is, as JSON with `secret` and `key`. */}}
{{- define "weirstat.token" -}}
{{ .Values.token | default (dict "secret" (include "weirstat.name" (dict "root" . "name" "token")) "key" "token") | toJson }}
{{- end }}

{{/* A ConfigMap's data: a job file and the files that it names. Takes `root` and `jobs`. */}}
{{- define "weirstat.config" -}}
{{- $kafka := deepCopy .root.Values.kafka -}}
{{- range $property, $_ := .root.Values.secretProperties -}}
  {{- $_ := merge $kafka (dict "property_files" (dict $property (printf "/etc/weirstat/secrets/%s/value" $property))) -}}
{{- end -}}
{{- $data := dict "jobs.yaml" (dict "kafka" $kafka "jobs" .jobs | toYaml | printf "%s\n") -}}
{{- $files := .root.Values.files -}}
{{- if not .root.Values.jobs -}}
  {{- $files = merge (deepCopy $files) ((.root.Files.Glob "demo/*.txt").AsConfig | fromYaml) -}}
{{- end -}}
{{- $settings := toJson .jobs -}}
{{- range $file, $text := $files -}}
  {{- /* One Protobuf schema may import the others. */ -}}
  {{- if or (contains (printf ":%q" $file) $settings) (and (hasSuffix ".proto" $file) (contains ".proto\"" $settings)) -}}
    {{- $_ := set $data $file $text -}}
  {{- end -}}
{{- end -}}
{{ toYaml $data }}
{{- end }}

{{/* One job's ConfigMap data. A query job's has all the jobs, which it serves. Takes `root`, `name` and `job`. */}}
{{- define "weirstat.jobConfig" -}}
{{- $jobs := eq .job.service "query" | ternary (include "weirstat.jobs" .root | fromJson) (dict .name .job) -}}
{{ include "weirstat.config" (dict "root" .root "jobs" $jobs) }}
{{- end }}

{{/*
A job's ConfigMap is named after its content. So a change rolls the pods, and an old pod that restarts meanwhile still
reads the old job. Takes `root`, `name` and `job`.
*/}}
{{- define "weirstat.configName" -}}
{{ include "weirstat.name" . }}-{{ include "weirstat.jobConfig" . | sha256sum | trunc 8 }}
{{- end }}

{{/* The most memory that a job takes, in MiB: its `memory`, and 64 for each thread. Takes the job. */}}
{{- define "weirstat.memoryBound" -}}
{{- $size := .memory | default "256MiB" -}}
{{- $text := kindIs "string" $size | ternary $size (int64 $size) | toString | lower | nospace -}}
{{- $number := regexFind "^[0-9]+(\\.[0-9]+)?" $text -}}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 -}}
{{- $unit := get $units (trimPrefix $number $text | trimSuffix "b") -}}
{{- if not (and $number $unit) -}}
  {{- fail (printf "`memory: %v` is not a size such as 256MiB" $size) -}}
{{- end -}}
{{ add (divf (mulf $number $unit) 1048576 | ceil) (mul 64 (.threads | default 1)) }}
{{- end }}

{{/* `deployment` with one job's own keys, as JSON. Takes `root` and `name`. */}}
{{- define "weirstat.deployment" -}}
{{- $settings := deepCopy .root.Values.deployment -}}
{{- range $key, $value := get .root.Values.deployments .name | default dict -}}
  {{- $_ := set $settings $key $value -}}
{{- end -}}
{{ toJson $settings }}
{{- end }}
