# The server. It listens only within its pod, so reach it with `kubectl exec` or `kubectl port-forward`.
apiVersion: v1
kind: ConfigMap
metadata: { name: berth, namespace: berth }
data:
  berth.toml: |
    data_dir = "/var/lib/berth/state"
    ui_listen = "127.0.0.1:7411"

    [provider]
    kind = "kubernetes"
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: berth, namespace: berth }
spec:
  replicas: 1
  serviceName: berth
  selector:
    matchLabels: { app: berth }
  template:
    metadata:
      labels: { app: berth }
    spec:
      serviceAccountName: berth
      # Kubernetes would set variables such as BERTH_PORT for a service of that name.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7410
        fsGroup: 7410
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: berth
          # Built from the repository's Dockerfile.
          image: registry.example/berth:1
          env: [{ name: BERTH_CONFIG, value: /etc/berth/berth.toml }]
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/berth }
            - { name: state, mountPath: /var/lib/berth }
      volumes: [{ name: config, configMap: { name: berth } }]
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
