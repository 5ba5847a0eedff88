# Tells a webhook when an object expires. Put in your own URL, then:
#   kubectl apply -f webhook-notice.yaml
# The chart needs: controller.config.expiry.resources: [configmaps]
apiVersion: v1
kind: ConfigMap
metadata:
  name: webhook-notice
  annotations:
    sweepd.io/allow-cleanup-jobs: "true"
data:
  # The URL is in the script, not in an annotation, so that only the script's owner picks where the notice goes.
  notify.sh: |
    set -eu
    url=https://hooks.example.com/expired
    body=$(printf '{"kind":"%s","namespace":"%s","name":"%s","expiredAt":"%s","labels":%s}' \
      "$OBJECT_KIND" "$OBJECT_NAMESPACE" "$OBJECT_NAME" "$LEASE_EXPIRED_AT" "$OBJECT_LABELS")
    # BusyBox's wget does not check certificates. Outside your own network, use an image with curl.
    wget -q -O /dev/null --header 'Content-Type: application/json' --post-data "$body" "$url"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: trial-settings
  labels:
    team: payments
  annotations:
    sweepd.io/ttl: 2h
    sweepd.io/on-delete-job: webhook-notice/notify.sh
    sweepd.io/job-timeout: 2m
    # The object goes whether or not the notice arrives.
    sweepd.io/job-failure-policy: Ignore
data:
  checkout: new
