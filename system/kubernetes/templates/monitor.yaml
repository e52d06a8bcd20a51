{{- /* SPDX-License-Identifier: MIT */ -}}
{{- if .Values.monitor.enabled }}
{{- $folders := list . "pod-resources" "vneuron" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: neuron-monitor
  namespace: {{ .Release.Namespace }}
  labels: {app: neuron-monitor}
spec:
  selector:
    matchLabels: {app: neuron-monitor}
  template:
    metadata:
      labels: {app: neuron-monitor}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote .Values.monitor.port }}
    spec:
      {{- include "vneuron.pod" . | nindent 6 }}
      containers:
        - name: monitor
          command:
            - neuron-monitor
            - {{ printf "--kubelet-dir=%s" .Values.kubeletDir | quote }}
            - --prometheus=0.0.0.0:{{ .Values.monitor.port }}
          ports:
            - {name: metrics, containerPort: {{ .Values.monitor.port }}}
          resources: {{ toJson .Values.monitor.resources }}
          {{- include "vneuron.container" . | nindent 10 }}
          {{- include "vneuron.mounts" $folders | nindent 10 }}
      {{- include "vneuron.volumes" $folders | nindent 6 }}
{{- end }}
