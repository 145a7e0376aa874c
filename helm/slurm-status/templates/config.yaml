{{- range list "origin" "relay" }}
{{- $role := dict "root" $ "role" . }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "slurm-status.name" $ }}-{{ . }}
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
data:
  statusd.conf: |
    {{- include "slurm-status.config" $role | nindent 4 }}
{{- end }}
