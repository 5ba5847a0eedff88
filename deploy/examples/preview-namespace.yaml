# A namespace that goes, with all that is in it, three days after its last renewal.
#   kubectl apply -f preview-namespace.yaml
# Renew it on each push:
#   kubectl annotate namespace preview-1234 sweepd.io/lease-start-
# The chart needs: controller.config.expiry.resources: [namespaces]
apiVersion: v1
kind: Namespace
metadata:
  name: preview-1234
  labels:
    pull-request: "1234"
  annotations:
    sweepd.io/ttl: 3d
    sweepd.io/on-delete-job: preview-ended/log.sh
---
# A Namespace is cluster-scoped, so its Job and its script are in the controller's namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  name: preview-ended
  namespace: sweepd
  annotations:
    sweepd.io/allow-cleanup-jobs: "true"
data:
  log.sh: |
    echo "preview $OBJECT_NAME ran from $LEASE_STARTED_AT to $LEASE_EXPIRED_AT: $OBJECT_LABELS"
