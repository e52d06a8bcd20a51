{{- /* SPDX-License-Identifier: MIT */ -}}
{{- if not (has .Values.backend (list "embedded" "kernel")) }}
{{- fail (printf "backend is '%v'; set it to embedded or kernel" .Values.backend) }}
{{- end }}
{{- if not (has .Values.profile .Values.profiles) }}
{{- fail (printf "profile is '%v'; set it to one of %s" .Values.profile (join ", " .Values.profiles)) }}
{{- end }}
{{- $embedded := eq .Values.backend "embedded" }}
{{- $others := $embedded | ternary (without .Values.profiles .Values.profile) (list) }}
{{- $folders := list . "device-plugins" "pod-resources" "vneuron" }}
{{- /* A pod cannot read its node's labels without rights on the API, so each profile has a DaemonSet. */}}
{{- range $profile := prepend $others .Values.profile }}
{{- $usual := eq $profile $.Values.profile }}
{{- $name := $usual | ternary "neuron-device-plugin" (printf "neuron-device-plugin-%s" (replace "." "-" $profile)) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {app: neuron-device-plugin}
spec:
  selector:
    matchLabels: {name: {{ $name }}}
  template:
    metadata:
      labels: {app: neuron-device-plugin, name: {{ $name }}}
    spec:
      {{- include "vneuron.pod" $ | nindent 6 }}
      priorityClassName: {{ quote $.Values.devicePlugin.priorityClassName }}
      {{- if $others }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: {{ quote $.Values.profileLabel }}
                    operator: {{ $usual | ternary "NotIn" "In" }}
                    values: {{ $usual | ternary $others (list $profile) | toJson }}
      {{- end }}
      containers:
        - name: plugin
          command:
            - neuron-device-plugin
            - {{ printf "--kubelet-dir=%s" $.Values.kubeletDir | quote }}
            {{- if not $embedded }}
            - --any-user
            {{- end }}
          resources: {{ toJson $.Values.devicePlugin.resources }}
          {{- include "vneuron.container" $ | nindent 10 }}
            - {name: VNEURON_PROFILE, value: {{ quote $profile }}}
          {{- include "vneuron.mounts" $folders | nindent 10 }}
      {{- include "vneuron.volumes" $folders | nindent 6 }}
{{- end }}
