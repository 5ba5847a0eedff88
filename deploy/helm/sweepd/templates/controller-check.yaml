{{- if .Values.controller.enabled }}
{{- $controller := .Values.controller }}
{{- $settings := include "sweepd.controller.settings" . }}
{{- if (fromYaml $settings).rules -}}
# Helm cannot compile CEL, so the new image checks the new settings before anything is changed.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "sweepd.fullname" . }}-check
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.labels" . | nindent 4 }}
    app.kubernetes.io/component: controller-check
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # Until then, its log and kubectl sweepd doctor say why the upgrade failed.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- $labels := dict "app.kubernetes.io/component" "controller-check" "sidecar.istio.io/inject" "false" }}
        {{- merge $labels (include "sweepd.selectorLabels" . | fromYaml) ($controller.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        # A mesh's sidecar would keep the Job from ending.
        linkerd.io/inject: disabled
        # No rule may remove the pod before its log is read.
        sweepd.io/keep: "true"
        sweepd.io/controller-config: |
          {{- $settings | nindent 10 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- $placement := pick $controller "nodeSelector" "tolerations" }}
      {{- $_ := set $placement "affinity" (pick ($controller.affinity | default dict) "nodeAffinity") }}
      {{- include "sweepd.placement" $placement | nindent 6 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: check
          image: {{ include "sweepd.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          command: [sweepd-controller, config, check, /etc/sweepd/controller.yaml]
          {{- with $controller.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/sweepd, readOnly: true}
      volumes:
        - name: config
          downwardAPI:
            items:
              - {path: controller.yaml, fieldRef: {fieldPath: "metadata.annotations['sweepd.io/controller-config']"}}
{{- end }}
{{- end }}
