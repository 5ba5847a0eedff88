# When the Deployment expires, removes the Services and ConfigMaps that are labelled as part of it.
#   kubectl apply -f related-resources.yaml
# The chart needs: controller.config.expiry.resources: [deployments.apps]
#                  controller.config.cleanupJobs.allowedImages: ["docker.io/alpine/k8s:*"]
apiVersion: v1
kind: ServiceAccount
metadata:
  name: remove-related
  annotations:
    sweepd.io/allow-cleanup-jobs: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remove-related
rules:
  - apiGroups: [""]
    resources: [services, configmaps]
    verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remove-related
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: remove-related}
subjects:
  - {kind: ServiceAccount, name: remove-related}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: remove-related
  annotations:
    sweepd.io/allow-cleanup-jobs: "true"
data:
  remove.sh: |
    set -eu
    kubectl delete services,configmaps --namespace "$OBJECT_NAMESPACE" \
      --selector "app.kubernetes.io/part-of=$OBJECT_NAME" --wait=false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo
  annotations:
    sweepd.io/ttl: 8h
    sweepd.io/on-delete-job: remove-related/remove.sh
    sweepd.io/job-service-account: remove-related
    sweepd.io/job-image: docker.io/alpine/k8s:1.34.1
spec:
  selector:
    matchLabels: {app: demo}
  template:
    metadata:
      labels: {app: demo}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: web
          image: docker.io/library/busybox:1.37
          command: [httpd, -f, -p, "8080", -h, /site]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: site, mountPath: /site}]
      volumes: [{name: site, configMap: {name: demo-site}}]
---
apiVersion: v1
kind: Service
metadata:
  name: demo
  labels:
    app.kubernetes.io/part-of: demo
spec:
  selector: {app: demo}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-site
  labels:
    app.kubernetes.io/part-of: demo
data:
  index.html: This site lasts eight hours.
