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
    {{- end }}
{{- end }}
