{{- if .Values.tls.certManager.enabled }}
{{- $name := include "slurm-status.name" . }}
{{- $labels := include "slurm-status.labels" (dict "root" . "role" "") }}
{{- $issuer := .Values.tls.certManager.issuerRef | default (dict "name" $name) }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  labels: {{- $labels | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  labels: {{- $labels | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }} CA
  duration: 87600h
  secretName: {{ $name }}-ca
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
{{- $service := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $names := dict
  "origin" (list (printf "%s-origin.%s.svc" $name .Release.Namespace))
  "relay" (concat (list $name (trimSuffix ".svc" $service) $service) .Values.tls.certManager.dnsNames) }}
{{- range list "origin" "relay" "relayClient" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-{{ kebabcase . }}
  labels: {{- $labels | nindent 4 }}
spec:
  secretName: {{ include "slurm-status.tlsSecret" (dict "root" $ "part" .) }}
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {{ toJson $issuer }}
  {{- if eq . "relayClient" }}
  commonName: {{ $.Values.tls.relayName }}
  usages: [digital signature, client auth]
  {{- else }}
  dnsNames: {{ get $names . | toJson }}
  usages: [digital signature, server auth]
  {{- end }}
{{- end }}
{{- end }}
