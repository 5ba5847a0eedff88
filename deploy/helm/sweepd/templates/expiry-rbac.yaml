{{- if .Values.controller.enabled }}
{{- $settings := include "sweepd.controller.settings" . | fromYaml }}
{{- $verbs := splitList " " (ternary "list watch" "list watch get patch delete" $settings.dryRun) }}
{{- $rules := list }}
{{- range $i, $entry := $settings.expiry.resources }}
{{- $resource := $entry | default "" | toString | trim }}
{{- /* The controller would refuse a wildcard too, but only after RBAC had granted it. */}}
{{- if not (regexMatch `^[a-z0-9][-a-z0-9]*(\.[-a-z0-9]+)*$` $resource) }}
{{- fail (printf "controller.config.expiry.resources[%d]: %q is not a plural and a group, such as configmaps or deployments.apps" $i $resource) }}
{{- end }}
{{- $parts := splitList "." $resource }}
{{- $rules = append $rules (dict "apiGroups" (list (rest $parts | join ".")) "resources" (list (first $parts)) "verbs" $verbs) }}
{{- end }}

{{- /* Cleanup Jobs, their scripts, and the consent of their service accounts. */}}
{{- if and $rules $settings.cleanupJobs.enabled (not $settings.dryRun) }}
{{- $rules = concat $rules (list
  (dict "apiGroups" (list "batch") "resources" (list "jobs") "verbs" (list "list" "watch" "get" "create" "patch" "delete"))
  (dict "apiGroups" (list "") "resources" (list "configmaps" "serviceaccounts") "verbs" (list "get"))) }}
{{- end }}
{{- include "sweepd.controller.grant" (dict "root" . "suffix" "-expiry" "rules" $rules) }}
{{- end }}
