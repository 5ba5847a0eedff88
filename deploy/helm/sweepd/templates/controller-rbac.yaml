{{- if .Values.controller.enabled }}
{{- $settings := include "sweepd.controller.settings" . | fromYaml }}
{{- $writes := not $settings.dryRun }}
{{- $jobs := include "sweepd.on" (values $settings.finishedJobs) }}
{{- $pods := include "sweepd.on" (values $settings.finishedPods) }}
{{- $retries := include "sweepd.on" $settings.retries.maxAttempts }}
{{- $nodeObjects := and (include "sweepd.on" $settings.nodeObjects.interval) $settings.nodeObjects.resources }}
{{- $any := or $jobs $pods $retries $nodeObjects $settings.expiry.resources $settings.rules -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "sweepd.controller.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sweepd.controller.labels" . | nindent 4 }}

{{- /* Each need is: whether it applies, a namespace or "", a resource, verbs to read, verbs to write. */}}
{{- $needs := list
  (list $jobs "" "jobs.batch" "list watch" "delete")
  (list $pods "" "pods" "list watch" "delete")
  (list $pods "" "jobs.batch" "list watch" "")
  (list $retries "" "cronjobs.batch" "list watch" "get patch")
  (list $retries "" "jobs.batch" "get list watch" "create delete")
  (list $nodeObjects "" "nodes" "list watch" "get")
  (list $any "" "namespaces" "list watch" "")
  (list $any "" "events" "list" "create") }}
{{- range $i, $entry := $settings.nodeObjects.resources }}
{{- $resource := ($entry).resource | default "" | toString | trim }}
{{- if not (regexMatch `^[a-z0-9][-a-z0-9]*(\.[-a-z0-9]+)*$` $resource) }}
{{- fail (printf "controller.config.nodeObjects.resources[%d].resource: %q is not a plural and a group, such as ciliumnodes.cilium.io" $i $resource) }}
{{- end }}
{{- $needs = append $needs (list $nodeObjects ($entry.namespace | default "" | toString | trim) $resource "list" "delete") }}
{{- end }}
{{- /* No rule deletes one of the usable resources while one of the users refers to it. */}}
{{- $usable := list "persistentvolumeclaims" "configmaps" "secrets" "serviceaccounts" "services" "replicasets.apps"
  "resourceclaims.resource.k8s.io" "resourceclaimtemplates.resource.k8s.io" "priorityclasses.scheduling.k8s.io" "runtimeclasses.node.k8s.io" }}
{{- $users := list "pods" "replicationcontrollers" "jobs.batch" "cronjobs.batch"
  "deployments.apps" "replicasets.apps" "statefulsets.apps" "daemonsets.apps" }}
{{- range $i, $rule := $settings.rules }}
{{- $resource := ($rule).resource | default "" | toString | trim }}
{{- $state := ($rule).state | default "" | toString | trim }}
{{- if not (regexMatch `^[a-z0-9][-a-z0-9]*(\.[-a-z0-9]+)*$` $resource) }}
{{- fail (printf "controller.config.rules[%d].resource: %q is not a plural and a group, such as jobs.batch" $i $resource) }}
{{- end }}
{{- /* patch is for the annotation that says since when an object is idle. */}}
{{- $verbs := ternary "delete patch" "delete" (has $state (list "unused" "idle")) }}
{{- $deletes := not (or $rule.keep $rule.dryRun) }}
{{- $needs = concat $needs (list
  (list true "" $resource "list watch" (ternary $verbs "" $deletes))
  (list (eq $resource "pods") "" "jobs.batch" "list watch" "")) }}
{{- range $users }}
{{- $needs = append $needs (list (and (has $resource $usable) (not $rule.keep)) "" . "list watch" "") }}
{{- end }}
{{- range list "deployments.apps" "statefulsets.apps" "daemonsets.apps" "cronjobs.batch" }}
{{- $needs = append $needs (list (eq $state "idle") "" . "list watch" "") }}
{{- end }}
{{- end }}

{{- /* Verbs by namespace and resource. */}}
{{- $granted := dict }}
{{- range $need := $needs }}
{{- $verbs := print (index $need 3) " " (ternary (index $need 4) "" $writes) | splitList " " | compact }}
{{- if and (first $need) $verbs }}
{{- $resources := get $granted (index $need 1) | default dict }}
{{- $_ := set $resources (index $need 2) (concat (get $resources (index $need 2) | default list) $verbs | uniq | sortAlpha) }}
{{- $_ := set $granted (index $need 1) $resources }}
{{- end }}
{{- end }}
{{- range $namespace, $resources := $granted }}
{{- $rules := list }}
{{- range $resource, $verbs := $resources }}
{{- $parts := splitList "." $resource }}
{{- $rules = append $rules (dict "apiGroups" (list (rest $parts | join ".")) "resources" (list (first $parts)) "verbs" $verbs) }}
{{- end }}
{{- include "sweepd.controller.grant" (dict "root" $ "namespace" $namespace "rules" $rules) }}
{{- end }}

{{- if $settings.rules }}
{{- $configMaps := dict "apiGroups" (list "") "resources" (list "configmaps") }}
{{- $rules := list (merge (dict "verbs" (splitList " " (ternary "get update" "get" $writes)) "resourceNames" (list "sweepd-controller-rules")) $configMaps) }}
{{- if $writes }}
{{- $rules = append $rules (merge (dict "verbs" (list "create")) $configMaps) }}
{{- end }}
{{- include "sweepd.controller.grant" (dict "root" . "suffix" "-rules" "rules" $rules
  "namespace" ($settings.leaderElection.resourceNamespace | default .Release.Namespace | toString | trim)) }}
{{- end }}

{{- if and $writes $settings.leaderElection.leaderElect }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- include "sweepd.controller.grant" (dict "root" . "suffix" "-election"
  "namespace" ($settings.leaderElection.resourceNamespace | default .Release.Namespace | toString | trim)
  "rules" (list
    (merge (dict "verbs" (list "create")) $leases)
    (merge (dict "verbs" (list "get" "update") "resourceNames" (list "sweepd-controller")) $leases))) }}
{{- end }}
{{- end }}
