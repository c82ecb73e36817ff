# Two servers on a PostgreSQL database of yours, in place of server.yaml. First create their Secrets:
#   kubectl -n berth create secret generic berth --from-literal BERTH_STORE_KEY=... --from-literal PGPASSWORD=...
#   kubectl -n berth create secret tls berth-tls --cert ... --key ...    # for berth.berth.svc
apiVersion: v1
kind: ConfigMap
metadata: { name: berth, namespace: berth }
data:
  berth.toml: |
    data_dir = "/var/lib/berth/state"
    listen = "0.0.0.0:7410"
    ui_listen = "0.0.0.0:7411"
    tls = { cert_file = "/etc/berth-tls/tls.crt", key_file = "/etc/berth-tls/tls.key" }

    [store]
    url = "postgres://berth@db.example:5432/berth"

    [provider]
    kind = "kubernetes"
---
apiVersion: v1
kind: Service
metadata: { name: berth, namespace: berth }
spec:
  selector: { app: berth }
  ports:
    - { name: api, port: 7410 }
    - { name: pages, port: 7411 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: berth, namespace: berth }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: berth }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: berth, namespace: berth }
spec:
  replicas: 2
  # While the database is away none is ready, and each must still be started.
  podManagementPolicy: Parallel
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
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: berth }
      containers:
        - name: berth
          # Built from the repository's Dockerfile.
          image: registry.example/berth:1
          env: [{ name: BERTH_CONFIG, value: /etc/berth/berth.toml }]
          envFrom: [{ secretRef: { name: berth } }]
          readinessProbe:
            httpGet: { path: /healthz, port: 7410, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 4
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/berth }
            - { name: tls, mountPath: /etc/berth-tls }
            - { name: state, mountPath: /var/lib/berth }
      volumes:
        - { name: config, configMap: { name: berth } }
        - { name: tls, secret: { secretName: berth-tls } }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
