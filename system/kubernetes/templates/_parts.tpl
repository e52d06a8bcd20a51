{{/* SPDX-License-Identifier: MIT */}}

{{/* What the plugin's and the monitor's pods have in common. Neither talks to the API server. */}}
{{- define "vneuron.pod" -}}
automountServiceAccountToken: false
hostNetwork: {{ .Values.hostNetwork }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{/* User 0 owns the kubelet's sockets. Only a privileged pod can open nodes that it was not given. */}}
{{- define "vneuron.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (toString .Values.image.tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  runAsUser: 0
  readOnlyRootFilesystem: true
  {{- if eq .Values.backend "kernel" }}
  privileged: true
  {{- else }}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
  {{- end }}
env:
  - {name: VNEURON_BACKEND, value: {{ .Values.backend }}}
  - {name: VNEURON_STATE_DIR, value: {{ printf "%s/vneuron/machine" .Values.kubeletDir | quote }}}
  - {name: VNEURON_POD_LIST, value: {{ printf "%s/vneuron/pods/list" .Values.kubeletDir | quote }}}
  - {name: NEURON_LOGICAL_NC_CONFIG, value: {{ quote .Values.logicalNeuronCore }}}
{{- end }}

{{/* Takes the chart, and then folders of the kubelet's. They keep their paths, which pods are given. */}}
{{- define "vneuron.mounts" -}}
{{- $top := (first .).Values.kubeletDir -}}
volumeMounts:
  {{- range rest . }}
  - {name: {{ . }}, mountPath: {{ printf "%s/%s" $top . | quote }}}
  {{- end }}
{{- end }}

{{- define "vneuron.volumes" -}}
{{- $top := (first .).Values.kubeletDir -}}
volumes:
  {{- range rest . }}
  - name: {{ . }}
    hostPath:
      path: {{ printf "%s/%s" $top . | quote }}
      type: {{ eq . "vneuron" | ternary "DirectoryOrCreate" "Directory" }}
  {{- end }}
{{- end }}
