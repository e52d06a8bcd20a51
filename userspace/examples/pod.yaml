# SPDX-License-Identifier: MIT
# A pod with one NeuronCore. Nothing in it is particular to vneuron but its command.
apiVersion: v1
kind: Pod
metadata:
  name: first
spec:
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, runAsUser: 1000}
  containers:
    - name: bench
      image: vneuron
      imagePullPolicy: IfNotPresent
      command: [sh, -ec, "neuron-ls; vneuron bench /models/fashion.onnx --dim batch=1"]
      resources:
        limits: {aws.amazon.com/neuroncore: 1}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: models, mountPath: /models}
  volumes:
    - {name: models, configMap: {name: models}}
