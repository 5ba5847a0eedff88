{{/*
The settings in force, as YAML with every key present: the values over the program's defaults.
The ConfigMaps, the mounts and the permissions all come from these, so they cannot disagree.
*/}}
{{- define "sweepd.agent.settings" -}}
{{- $settings := .Files.Get "defaults/agent.yaml" | fromYaml }}
{{- include "sweepd.overlay" (list $settings .Values.agent.config) }}
{{- $sockets := dict
  "containerd" "/run/containerd/containerd.sock"
  "crio" "/run/crio/crio.sock"
  "k3s" "/run/k3s/containerd/containerd.sock"
  "k0s" "/run/k0s/containerd.sock"
  "microk8s" "/var/snap/microk8s/common/run/containerd.sock" }}
{{- if not $settings.containerRuntimeEndpoint }}
{{- $_ := set $settings "containerRuntimeEndpoint" (print "unix://" (get $sockets (.Values.agent.runtime | default "containerd"))) }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{- define "sweepd.controller.settings" -}}
{{- $settings := .Files.Get "defaults/controller.yaml" | fromYaml }}
{{- include "sweepd.overlay" (list $settings .Values.controller.config) }}
{{- toYaml $settings }}
{{- end }}

{{/* Writes the second map into the first. As in the programs, null or "" keeps the default, and 0, false and [] do not. */}}
{{- define "sweepd.overlay" -}}
{{- $base := first . }}
{{- range $key, $value := last . }}
{{- if kindIs "map" $value }}
{{- include "sweepd.overlay" (list (get $base $key) $value) }}
{{- else if and (not (kindIs "invalid" $value)) (trim (toString $value)) }}
{{- $_ := set $base $key $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* "true" if a duration or a count is above zero, else nothing. */}}
{{- define "sweepd.on" -}}
{{ if regexMatch "[1-9]" (toString .) }}true{{ end }}
{{- end }}

{{/* "true" if the agent has a use for the API server under these settings. */}}
{{- define "sweepd.agent.usesAPI" -}}
{{ or (include "sweepd.on" .gc.interval) (include "sweepd.on" .report.interval) }}
{{- end }}
