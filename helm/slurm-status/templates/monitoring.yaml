{{- if .Values.serviceMonitor.enabled }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.http) }}
{{- fail "serviceMonitor needs networkPolicy.http to admit Prometheus" }}
{{- end }}
{{- $name := include "slurm-status.name" . }}
{{- range $part, $service := dict "origin" (printf "%s-origin" $name) "relay" $name }}
{{- $metrics := dict "root" $ "role" (printf "%s-metrics" $part) }}
{{- $ca := dict "name" (include "slurm-status.tlsSecret" (dict "root" $ "part" $part)) "key" "ca.crt" }}
{{- $tls := dict "ca" (dict "secret" $ca) "serverName" (printf "%s.%s.svc" $service $.Release.Namespace) }}
{{- $endpoint := dict "port" "http" "path" "/metrics" "scheme" "https" "tlsConfig" $tls }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ $part }}-metrics
  labels: {{- include "slurm-status.labels" $metrics | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "slurm-status.selector" (dict "root" $ "role" $part) | nindent 4 }}
  ports:
    - {name: http, port: 7480, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}-{{ $part }}
  labels: {{ merge (include "slurm-status.labels" $metrics | fromYaml) $.Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "slurm-status.selector" $metrics | nindent 6 }}
  endpoints:
    - {{ mergeOverwrite $endpoint $.Values.serviceMonitor.endpoint | toJson }}
{{- end }}
{{- end }}
