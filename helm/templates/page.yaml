{{- $served := false }}
{{- range $name, $job := include "weirstat.jobs" . | fromJson }}
{{- if eq $job.service "query" }}
{{- $served = true }}
{{- $this := dict "root" $ "name" $name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "weirstat.name" $this }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weirstat.labels" $ | nindent 4 }}
spec:
  selector:
    {{- include "weirstat.jobSelector" $this | nindent 4 }}
  ports:
    - { name: http, port: 9464, targetPort: metrics }
{{- if and $.Values.networkPolicy.enabled $.Values.networkPolicy.pageFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "weirstat.name" $this }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weirstat.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "weirstat.jobSelector" $this | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: metrics
      from:
        {{- toYaml $.Values.networkPolicy.pageFrom | nindent 8 }}
{{- end }}
{{- end }}
{{- end }}
{{- if and $served (not .Values.token) }}
{{- $token := include "weirstat.token" . | fromJson }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $token.secret }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "weirstat.labels" . | nindent 4 }}
data:
  {{- /* An upgrade keeps the token that the install made. */}}
  {{ $token.key }}: {{ lookup "v1" "Secret" .Release.Namespace $token.secret | dig "data" $token.key (randAlphaNum 32 | b64enc) }}
{{- end }}
