{{- define "slurm-status.pod" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .role -}}
{{- $name := include "slurm-status.name" .root -}}
{{- $origin := eq .role "origin" -}}
{{- $munge := or $origin $values.relay.munge -}}
metadata:
  labels: {{- include "slurm-status.labels" . | nindent 4 }}
  annotations:
    checksum/config: {{ include "slurm-status.config" . | sha256sum }}
spec:
  automountServiceAccountToken: false
  # A Service called slurm-status would set SLURM_STATUS_* variables.
  enableServiceLinks: false
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  nodeSelector: {{ toJson $own.nodeSelector }}
  tolerations: {{ toJson $own.tolerations }}
  securityContext:
    runAsNonRoot: true
    runAsUser: {{ int64 $own.uid }}
    runAsGroup: {{ int64 $own.uid }}
    fsGroup: {{ int64 $own.uid }}
    # Otherwise each start would open the private keys in the state to the group.
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- if not $origin }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "slurm-status.selector" . | nindent 10 }}
  {{- end }}
  {{- if $munge }}
  initContainers:
    - name: munged
      restartPolicy: Always
      {{- include "slurm-status.container" .root | nindent 6 }}
      # --force: Kubernetes mounts the key as a link that root owns, which munged would refuse.
      command:
        - munged
        - --foreground
        - --force
        - --key-file=/secrets/munge/munge.key
        - --socket=/run/munge/munge.socket.2
        - --pid-file=/run/munge/munged.pid
        - --seed-file=/run/munge/munged.seed
      startupProbe:
        exec: {command: [munge, --no-input, --socket=/run/munge/munge.socket.2]}
        periodSeconds: 1
        failureThreshold: 60
      resources:
        requests: {cpu: 10m, memory: 16Mi}
      volumeMounts:
        - {name: munge-key, mountPath: /secrets/munge, readOnly: true}
        - {name: munge-socket, mountPath: /run/munge}
  {{- end }}
  containers:
    - name: slurm-statusd
      {{- include "slurm-status.container" .root | nindent 6 }}
      command: [slurm-statusd, --config, /etc/slurm-status/statusd.conf]
      env:
        - {name: SLURM_STATUS_ADDRESS, value: "unix:/run/slurm-status/own/statusd.sock"}
        {{- if $origin }}
        - {name: SLURM_CONF, value: /etc/slurm/slurm.conf}
        {{- end }}
        {{- range $values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
      ports:
        - {name: grpc, containerPort: 7443}
        - {name: http, containerPort: 7480}
      # The kubelet's own gRPC probe cannot speak TLS.
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: HTTPS}
        periodSeconds: 2
        failureThreshold: 90
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: HTTPS}
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: HTTPS}
        periodSeconds: 2
        timeoutSeconds: 5
      resources: {{ toJson $own.resources }}
      volumeMounts:
        - {name: config, mountPath: /etc/slurm-status, readOnly: true}
        - {name: tls, mountPath: /secrets/tls, readOnly: true}
        - {name: state, mountPath: /var/lib/slurm-status}
        - {name: run, mountPath: /run/slurm-status}
        {{- if $origin }}
        - {name: slurm, mountPath: /etc/slurm, readOnly: true}
        {{- else }}
        - {name: upstream, mountPath: /secrets/upstream, readOnly: true}
        - {name: token, mountPath: /secrets/token, readOnly: true}
        {{- end }}
        {{- if $munge }}
        - {name: munge-socket, mountPath: /run/munge}
        {{- end }}
        {{- if $values.users.configMap }}
        - {name: users, mountPath: /etc/passwd, subPath: passwd, readOnly: true}
        - {name: users, mountPath: /etc/group, subPath: group, readOnly: true}
        {{- end }}
        {{- range $values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ $name }}-{{ .role }}}
    - name: tls
      secret:
        secretName: {{ include "slurm-status.tlsSecret" (dict "root" .root "part" .role) }}
        defaultMode: 0440
    - {name: run, emptyDir: {medium: Memory}}
    {{- if $origin }}
    - name: slurm
      configMap: {name: {{ $values.slurm.configMap }}}
    {{- else }}
    - {name: state, emptyDir: {}}
    - name: upstream
      secret:
        secretName: {{ include "slurm-status.tlsSecret" (dict "root" .root "part" "relayClient") }}
        defaultMode: 0440
    - name: token
      secret:
        secretName: {{ $values.relay.tokenKeySecret | default (printf "%s-relay-token" $name) }}
        defaultMode: 0440
    {{- end }}
    {{- if $munge }}
    - name: munge-key
      secret: {secretName: {{ $values.slurm.mungeSecret }}, defaultMode: 0440}
    - {name: munge-socket, emptyDir: {medium: Memory}}
    {{- end }}
    {{- with $values.users.configMap }}
    - name: users
      configMap: {name: {{ . }}}
    {{- end }}
    {{- range $values.extraVolumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
