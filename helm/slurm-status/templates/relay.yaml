{{- $name := include "slurm-status.name" . }}
{{- $role := dict "root" . "role" "relay" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-relay
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
spec:
  {{- if not .Values.relay.autoscaling.enabled }}
  replicas: {{ .Values.relay.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "slurm-status.selector" $role | nindent 6 }}
  template: {{- include "slurm-status.pod" $role | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "slurm-status.selector" $role | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .Values.service.port }}, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-relay
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "slurm-status.selector" $role | nindent 6 }}
{{- if .Values.relay.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}-relay
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-relay}
  minReplicas: {{ .Values.relay.replicas }}
  maxReplicas: {{ .Values.relay.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.relay.autoscaling.cpuPercent }}}
{{- end }}
{{- if not .Values.relay.tokenKeySecret }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (printf "%s-relay-token" $name) }}
---
# Any relay accepts a token that another gave out. The origin's key stays in its own volume.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-relay-token
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
data:
  token.key: {{ dig "data" "token.key" (genPrivateKey "ed25519" | b64enc) $old }}
{{- end }}
