apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - sweepd.yaml
# No image is published. Build one with `make image`, push it, and name it here.
images:
  - name: localhost/sweepd
    newName: localhost/sweepd
