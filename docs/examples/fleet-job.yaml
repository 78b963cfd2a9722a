# Checks a list of images in four pods. The restricted Pod Security standard admits them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: imgharden-fleet
data:
  targets: |
    # One image on each line.
    docker://registry.example/writer:1
    docker://registry.example/reviewer:1
---
apiVersion: batch/v1
kind: Job
metadata:
  name: imgharden-fleet
spec:
  completionMode: Indexed
  completions: 4 # Also in --shard, below.
  parallelism: 4
  # Findings fail their shard at once, and the others go on. A shard that could not finish is tried again.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: FailIndex
        onExitCodes: {operator: In, values: [1]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: check
          image: ghcr.io/imgharden/imgharden:1.0.0 # Name your own copy.
          args:
            - check
            - --targets-from=/etc/fleet/targets
            - --shard=$(JOB_COMPLETION_INDEX)/4
          env:
            - {name: DOCKER_CONFIG, value: /etc/login}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: targets, mountPath: /etc/fleet, readOnly: true}
            - {name: login, mountPath: /etc/login, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: targets
          configMap: {name: imgharden-fleet}
        # For a private registry: kubectl create secret docker-registry imgharden-fleet ...
        - name: login
          secret:
            secretName: imgharden-fleet
            optional: true
            items: [{key: .dockerconfigjson, path: config.json}]
        - name: tmp
          emptyDir: {}
