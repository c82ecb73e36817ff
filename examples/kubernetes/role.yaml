# All that Berth may do, in the one namespace that its pods run in.
apiVersion: v1
kind: Namespace
metadata:
  name: berth
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: berth, namespace: berth }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: berth, namespace: berth }
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Uploads, signals and measurements go through it too.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: berth, namespace: berth }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth }
subjects: [{ kind: ServiceAccount, name: berth, namespace: berth }]
