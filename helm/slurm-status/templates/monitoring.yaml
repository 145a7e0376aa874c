{{- if .Values.serviceMonitor.enabled }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.http) }}
{{- fail "serviceMonitor needs networkPolicy.http to admit Prometheus" }}
{{- end }}
{{- $name := include "slurm-status.name" . }}
{{- $all := dict "root" . "role" "" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  labels: {{- include "slurm-status.labels" (dict "root" . "role" "metrics") | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "slurm-status.selector" $all | nindent 4 }}
  ports:
    - {name: http, port: 7480, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{ merge (include "slurm-status.labels" $all | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "slurm-status.selector" (dict "root" . "role" "metrics") | nindent 6 }}
  endpoints:
    - {{ mergeOverwrite (dict "port" "http" "path" "/metrics") .Values.serviceMonitor.endpoint | toJson }}
{{- end }}
