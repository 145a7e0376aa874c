{{- $name := include "slurm-status.name" . }}
{{- $role := dict "root" . "role" "origin" }}
# A StatefulSet starts a pod only once the one before it is gone, so Slurm never has two callers.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-origin
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}-origin
  selector:
    matchLabels: {{- include "slurm-status.selector" $role | nindent 6 }}
  template: {{- include "slurm-status.pod" $role | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.origin.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.origin.storage.size }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-origin
  labels: {{- include "slurm-status.labels" $role | nindent 4 }}
spec:
  # Relays should hear from the origin that Slurm is away, not lose the origin as well.
  publishNotReadyAddresses: true
  selector: {{- include "slurm-status.selector" $role | nindent 4 }}
  ports:
    - {name: grpc, port: 7443, targetPort: grpc}
