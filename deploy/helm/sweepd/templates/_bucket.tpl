{{/* The bucket's settings as the programs take them, as YAML: only those that are set. */}}
{{- define "sweepd.bucketSettings" -}}
{{- $values := .Values.bucket | default dict }}
{{- $settings := dict }}
{{- include "sweepd.overlay" (list $settings (omit $values "ca" "agentSecret" "logAPISecret")) }}
{{- if $values.ca }}{{ $_ := set $settings "caFile" "/etc/sweepd-bucket/ca.crt" }}{{ end }}
{{- toYaml $settings }}
{{- end }}

{{/* The variables of a key, from a Secret's name, which may be empty. */}}
{{- define "sweepd.bucketEnv" -}}
{{- with $secret := . }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- name: {{ . }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "sweepd.bucketMount" -}}
{{- if and (.Values.bucket).url (.Values.bucket).ca -}}
- {name: bucket-ca, mountPath: /etc/sweepd-bucket, readOnly: true}
{{- end }}
{{- end }}

{{- define "sweepd.bucketVolume" -}}
{{- if and (.Values.bucket).url (.Values.bucket).ca -}}
- name: bucket-ca
  configMap: {name: {{ include "sweepd.fullname" . }}-bucket-ca}
{{- end }}
{{- end }}

{{/* It takes what the templates of _checks.tpl do. */}}
{{- define "sweepd.checkBucket" -}}
{{- $bucket := .settings.bucket }}
{{- if and $bucket.kmsKeyID (ne (toString $bucket.encryption) "aws:kms") }}
{{- fail "bucket.kmsKeyID: needs bucket.encryption to be aws:kms" }}
{{- end }}
{{- if and $bucket.url (not (include "sweepd.agent.mountOf" (list .root (toString .settings.archive.dir)))) }}
{{- fail (printf "agent.logDirs must have a directory that holds archive.dir (%s), where the agent notes what it has uploaded" .settings.archive.dir) }}
{{- end }}
{{- if and $bucket.url (not $bucket.cluster) (eq (toString .root.Values.agent.apiAccess) "false") }}
{{- fail "bucket.cluster must be set with agent.apiAccess: false, since the agent cannot ask for the cluster's identity" }}
{{- end }}
{{- end }}
