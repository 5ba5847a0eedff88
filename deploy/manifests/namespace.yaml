apiVersion: v1
kind: Namespace
metadata:
  name: sweepd
  labels:
    # The lower levels forbid hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
