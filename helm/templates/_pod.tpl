{{/*
The pod template of jobs and hooks alike, so that a check sees the files and variables that a job will. Takes `root`,
`settings` (as `deployment`), `labels`, `configMap`, `resources`, `command`, the `name` of a job to give it, and whether
it `serves` the page.
*/}}
{{- define "weirstat.pod" -}}
{{- $values := .root.Values -}}
{{- $isHook := ne .command "run" -}}
{{- $secrets := merge (dict) $values.secretProperties $values.secretFiles -}}
{{- $env := $values.env -}}
{{- if .serves -}}
  {{- $_ := set $secrets "http.token" (include "weirstat.token" .root | fromJson) -}}
  {{- $env = prepend $env (dict "name" "WEIRSTAT_HTTP__TOKEN_FILE" "value" "/etc/weirstat/secrets/http.token/value") -}}
{{- end -}}
metadata:
  labels:
    {{- merge (fromYaml .labels) (.settings.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with .settings.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  restartPolicy: {{ $isHook | ternary "Never" "Always" }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "serviceAccountName" }}
  {{- with get $.settings $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: weirstat
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args:
        - {{ .command }}
        - /etc/weirstat/jobs/jobs.yaml
        {{- with .name }}
        - --job={{ . }}
        {{- end }}
        {{- if eq .command "reset" }}
        - --yes
        {{- end }}
      {{- with $env }}
      env:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if not $isHook }}
      ports:
        - { name: metrics, containerPort: 9464 }
      # Liveness does not ask about Kafka: a restart would not bring a broker back, and would cost a restore.
      livenessProbe:
        httpGet: { path: /healthz, port: metrics }
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: { path: /readyz, port: metrics }
        periodSeconds: 5
        timeoutSeconds: 3
      {{- end }}
      resources:
        {{- toYaml .resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - { name: jobs, mountPath: /etc/weirstat/jobs, readOnly: true }
        {{- range $index, $name := keys $secrets | sortAlpha }}
        - { name: secret-{{ $index }}, mountPath: /etc/weirstat/secrets/{{ $name }}, readOnly: true }
        {{- end }}
        {{- with $values.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: jobs
      configMap: { name: {{ .configMap }} }
    {{- range $index, $name := keys $secrets | sortAlpha }}
    {{- $source := get $secrets $name }}
    - name: secret-{{ $index }}
      secret:
        secretName: {{ $source.secret | quote }}
        items:
          - { key: {{ $source.key | quote }}, path: value }
    {{- end }}
    {{- with $values.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* A hook's pod. Takes `root`, `command`, `configMap`, `memory` in MiB, and perhaps `name`. */}}
{{- define "weirstat.hookPod" -}}
{{- $labels := printf "%s\napp.kubernetes.io/component: %s" (include "weirstat.releaseSelector" .root) .command -}}
{{- $resources := dict "requests" (dict "cpu" "100m" "memory" "64Mi") "limits" (dict "memory" (printf "%dMi" .memory)) -}}
{{ include "weirstat.pod" (merge (dict "settings" .root.Values.deployment "labels" $labels "resources" $resources) .) }}
{{- end }}
