{{- if .Values.networkPolicy.enabled }}
{{- range list "origin" "relay" }}
{{- $role := dict "root" $ "role" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "slurm-status.name" $ }}-{{ . }}
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "slurm-status.selector" $role | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}]
      {{- if eq . "origin" }}
      from:
        - podSelector:
            matchLabels: {{- include "slurm-status.selector" (dict "root" $ "role" "relay") | nindent 14 }}
      {{- else }}
      from: {{ toJson $.Values.networkPolicy.clients }}
      {{- end }}
    {{- with $.Values.networkPolicy.http }}
    - ports: [{port: http}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
