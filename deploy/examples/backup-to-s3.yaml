# Copies an object to S3 before it expires, and keeps the object if that fails. Put in your bucket and role, then:
#   kubectl apply -f backup-to-s3.yaml
# The chart needs: controller.config.expiry.resources: [configmaps]
#                  controller.config.cleanupJobs.allowedImages: ["docker.io/alpine/k8s:*"]
apiVersion: v1
kind: ServiceAccount
metadata:
  name: backup
  annotations:
    sweepd.io/allow-cleanup-jobs: "true"
    # The Job gets its credentials from the service account. The role needs s3:PutObject.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/expired-object-backup
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: backup
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: backup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: backup}
subjects:
  - {kind: ServiceAccount, name: backup}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: backup
  annotations:
    sweepd.io/allow-cleanup-jobs: "true"
data:
  # No pipe: its status would hide a failed read, and an empty backup would pass for a good one.
  to-s3.sh: |
    set -eu
    bucket=amzn-s3-demo-bucket
    kubectl get "$OBJECT_KIND.$OBJECT_VERSION.$OBJECT_GROUP" "$OBJECT_NAME" --namespace "$OBJECT_NAMESPACE" --output yaml >object.yaml
    aws s3 cp object.yaml "s3://$bucket/$OBJECT_NAMESPACE/$OBJECT_KIND/$OBJECT_NAME-$OBJECT_UID.yaml"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: load-test-results
  annotations:
    sweepd.io/ttl: 30d
    sweepd.io/on-delete-job: backup/to-s3.sh
    sweepd.io/job-service-account: backup
    sweepd.io/job-image: docker.io/alpine/k8s:1.34.1
    sweepd.io/job-timeout: 10m
data:
  summary: p99 120 ms at 4000 requests a second
