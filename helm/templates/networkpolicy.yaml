{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "weirstat.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "weirstat.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "weirstat.releaseSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: metrics
      from:
        {{- toYaml .Values.networkPolicy.metricsFrom | nindent 8 }}
  egress:
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
    {{- with .Values.networkPolicy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - ports:
        {{- range splitList "," .Values.kafka.brokers }}
        - port: {{ trim . | regexFind ":[0-9]+$" | trimPrefix ":" | default "9092" }}
        {{- end }}
        {{- range $job := include "weirstat.jobs" . | fromJson }}
        {{- range $job.inputs | default (dict "input" ($job.input | default dict)) }}
        {{- with .registry }}
        {{- range splitList "," (kindIs "map" . | ternary . (dict "url" .)).url }}
        {{- $url := trim . | urlParse }}
        - port: {{ regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary 443 80) }}
        {{- end }}
        {{- end }}
        {{- end }}
        {{- end }}
    {{- end }}
{{- end }}
