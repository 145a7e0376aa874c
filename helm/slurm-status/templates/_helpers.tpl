{{/* Templates for one kind of pod take (dict "root" $ "role" "origin" or "relay"). */}}

{{- define "slurm-status.name" -}}
{{- $name := ternary .Release.Name (printf "%s-slurm-status" .Release.Name) (contains "slurm-status" .Release.Name) -}}
{{- $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "slurm-status.selector" -}}
app.kubernetes.io/name: slurm-status
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "slurm-status.labels" -}}
{{ include "slurm-status.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* The TLS Secret of .part: origin, relay or relayClient. */}}
{{- define "slurm-status.tlsSecret" -}}
{{- $tls := .root.Values.tls -}}
{{- if $tls.certManager.enabled -}}
{{ include "slurm-status.name" .root }}-{{ kebabcase .part }}-tls
{{- else -}}
{{ get $tls (printf "%sSecret" .part) | required (printf "set tls.%sSecret, or tls.certManager.enabled" .part) }}
{{- end -}}
{{- end }}

{{/* Volumes belong to root, so the daemon makes folders of its own inside them. */}}
{{- define "slurm-status.config" -}}
{{- $values := .root.Values -}}
{{- $own := dict
  "listen" "0.0.0.0:7443"
  "http" "0.0.0.0:7480"
  "socket" "/run/slurm-status/own/statusd.sock"
  "state-dir" "/var/lib/slurm-status/own"
  "tls-cert" "/secrets/tls/tls.crt"
  "tls-key" "/secrets/tls/tls.key"
  "tls-client-ca" "/secrets/tls/ca.crt" -}}
{{- if eq .role "origin" -}}
{{- $own = merge $own (dict "mode" "site" "relays" $values.tls.relayName) -}}
{{- else -}}
{{- $own = merge $own (dict
  "upstream" (printf "%s-origin.%s.svc:7443" (include "slurm-status.name" .root) .root.Release.Namespace)
  "upstream-ca" "/secrets/upstream/ca.crt"
  "upstream-cert" "/secrets/upstream/tls.crt"
  "upstream-key" "/secrets/upstream/tls.key"
  "token-key" "/secrets/token/token.key") -}}
{{- end -}}
[statusd]
{{- range $key, $value := mergeOverwrite $own (get $values .role).config }}
{{ $key }} = {{ kindIs "string" $value | ternary $value (toJson $value) }}
{{- end }}
{{- end }}

{{- define "slurm-status.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
