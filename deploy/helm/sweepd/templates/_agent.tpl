{{/* The agent's file: only what the values set, so that an older agent can read it too. */}}
{{- define "sweepd.agent.file" -}}
{{- $file := pick (.Files.Get "defaults/agent.yaml" | fromYaml) "apiVersion" "kind" "metricsBindAddress" }}
{{- with get (include "sweepd.agent.sockets" . | fromYaml) (.Values.agent.runtime | default "auto") }}
{{- $_ := set $file "containerRuntimeEndpoint" (print "unix://" .) }}
{{- end }}
{{- if eq (toString .Values.agent.trackReaders) "false" }}{{ $_ := set $file "trackReaders" false }}{{ end }}
{{- if (.Values.bucket).url }}{{ $_ := set $file "bucket" (include "sweepd.bucketSettings" . | fromYaml) }}{{ end }}
{{- include "sweepd.overlay" (list $file .Values.agent.config) }}
{{- toYaml $file }}
{{- end }}

{{- define "sweepd.agent.sockets" -}}
containerd: /run/containerd/containerd.sock
crio: /run/crio/crio.sock
k3s: /run/k3s/containerd/containerd.sock
k0s: /run/k0s/containerd.sock
microk8s: /var/snap/microk8s/common/run/containerd.sock
{{- end }}

{{/* A list of {path, settings}: the settings of most nodes, and then those of each of nodeOverrides. */}}
{{- define "sweepd.agent.pools" -}}
{{- $base := include "sweepd.agent.settings" . | fromYaml }}
{{- $pools := list (dict "path" "agent.config" "settings" $base) }}
{{- range $i, $override := $base.nodeOverrides }}
{{- $settings := deepCopy $base }}
{{- $config := $override.config | default dict }}
{{- include "sweepd.overlay" (list $settings $config) }}
{{- range $limit := list "containerLogMaxSize" "containerLogMaxFiles" }}
{{- if kindIs "invalid" (get $config $limit) }}{{ $_ := set $settings $limit nil }}{{ end }}
{{- end }}
{{- $pools = append $pools (dict "path" (printf "agent.config.nodeOverrides[%d].config" $i) "settings" $settings) }}
{{- end }}
{{- toYaml $pools }}
{{- end }}

{{/* What some node's agent does under the settings, as a map of booleans. */}}
{{- define "sweepd.agent.needs" -}}
{{- $pools := include "sweepd.agent.pools" . | fromYamlArray }}
{{- $needs := dict "labels" (gt (len $pools) 1) "collects" false "reports" false "tracks" false "uploads" false }}
{{- range $pools }}
{{- if ne (toString .settings.trackReaders) "false" }}{{ $_ := set $needs "tracks" true }}{{ end }}
{{- if .settings.bucket.url }}{{ $_ := set $needs "uploads" true }}{{ end }}
{{- if include "sweepd.on" .settings.gc.interval }}{{ $_ := set $needs "collects" true }}{{ end }}
{{- if include "sweepd.on" .settings.report.interval }}{{ $_ := set $needs "reports" true }}{{ end }}
{{- end }}
{{- if and $needs.tracks (eq (toString .Values.agent.trackReaders) "false") }}
{{- fail "agent.trackReaders: false withholds the rights that trackReaders: true in agent.config needs" }}
{{- end }}
{{- /* The log API finds an agent through its report. */}}
{{- if (.Values.logAPI).enabled }}{{ $_ := set $needs "reports" true }}{{ end }}
{{- $access := .Values.agent.kubeletAccess | default "token" }}
{{- if or .Values.agent.kubeletConfigFile .Values.agent.kubeletConfigDir }}{{ $access = "none" }}{{ end }}
{{- $_ := set $needs "api" (ne (toString .Values.agent.apiAccess) "false") }}
{{- if and (not $needs.api) (or $needs.labels $needs.collects $needs.reports) }}
{{- fail "agent.apiAccess: false needs gc.interval and report.interval at 0s, no nodeOverrides, and the log API off" }}
{{- end }}
{{- /* `sweepd doctor` asks the kubelet even if both limits are set. */}}
{{- $_ := set $needs "kubeletToken" (and $needs.api (eq $access "token")) }}
{{- $_ := set $needs "kubeletVerified" (and $needs.api (eq $access "verified")) }}
{{- toYaml $needs }}
{{- end }}

{{/* Why some agents will have to do without a limit, or nothing. */}}
{{- define "sweepd.agent.limitsUnknown" -}}
{{- $follows := false }}
{{- range include "sweepd.agent.pools" . | fromYamlArray }}
{{- if not (and .settings.containerLogMaxSize .settings.containerLogMaxFiles) }}{{ $follows = true }}{{ end }}
{{- end }}
{{- $needs := include "sweepd.agent.needs" . | fromYaml }}
{{- if or (not $follows) .Values.agent.kubeletConfigFile .Values.agent.kubeletConfigDir }}
{{- else if not (or $needs.kubeletToken $needs.kubeletVerified) -}}
These values do not let the agents ask the kubelet for its log limits.
{{- else if semverCompare "<1.33-0" .Capabilities.KubeVersion.Version -}}
Before Kubernetes 1.33 the agents cannot ask the kubelet for its log limits.
{{- end }}
{{- end }}

{{/* The capabilities to add, as JSON. */}}
{{- define "sweepd.agent.capabilities" -}}
{{- $tracking := ternary (list "SYS_PTRACE" "DAC_READ_SEARCH") list (include "sweepd.agent.needs" . | fromYaml).tracks }}
{{- concat $tracking (.Values.agent.capabilities | default list) | uniq | toJson }}
{{- end }}

{{/* The deepest of agent.logDirs that holds a path, from (list $ PATH), or nothing. */}}
{{- define "sweepd.agent.mountOf" -}}
{{- $path := print (clean (last .)) "/" }}
{{- $mount := "" }}
{{- range (first .).Values.agent.logDirs | default (list "/var/log") | sortAlpha }}
{{- if hasPrefix (print (trimSuffix "/" (clean .)) "/") $path }}{{ $mount = . }}{{ end }}
{{- end }}
{{- $mount }}
{{- end }}

{{/*
The host's directories to mount, as a list of {name, path, type, runtime, readOnly}. One that some
nodes lack is made there, empty. One that all must have stops the pod if it is missing.
*/}}
{{- define "sweepd.agent.hostPaths" -}}
{{- $pools := include "sweepd.agent.pools" . | fromYamlArray }}
{{- $sockets := include "sweepd.agent.sockets" . | fromYaml }}
{{- $socketDirs := list }}
{{- $logMounts := list }}
{{- range $pools }}
{{- /* MicroK8s's is not sought, since it would be made on every node's disk. The others are in memory. */}}
{{- range compact (list .settings.containerRuntimeEndpoint) | default (omit $sockets "microk8s" | values | sortAlpha) }}
{{- $socketDirs = append $socketDirs (toString . | trimPrefix "unix://" | dir) | uniq }}
{{- end }}
{{- $logMounts = append $logMounts (include "sweepd.agent.mountOf" (list $ (toString .settings.podLogsDir))) | uniq }}
{{- end }}

{{- $paths := list }}
{{- range $i, $dir := $socketDirs }}
{{- $type := ternary "Directory" "DirectoryOrCreate" (eq (len $socketDirs) 1) }}
{{- $paths = append $paths (dict "name" (print "runtime-" $i) "path" $dir "type" $type "runtime" true) }}
{{- end }}
{{- range $i, $dir := .Values.agent.logDirs | default (list "/var/log") }}
{{- $type := ternary "DirectoryOrCreate" "Directory" (and (gt (len $logMounts) 1) (has $dir $logMounts)) }}
{{- $paths = append $paths (dict "name" (print "logs-" $i) "path" $dir "type" $type) }}
{{- end }}
{{- /* The kubelet keeps its links here wherever podLogsDir is. */}}
{{- if not (include "sweepd.agent.mountOf" (list . "/var/log/containers")) }}
{{- $paths = append $paths (dict "name" "log-links" "path" "/var/log/containers" "type" "DirectoryOrCreate") }}
{{- end }}
{{- with .Values.agent.kubeletConfigFile }}
{{- $paths = append $paths (dict "name" "kubelet-config" "path" . "type" "File" "readOnly" true) }}
{{- end }}
{{- with .Values.agent.kubeletConfigDir }}
{{- $paths = append $paths (dict "name" "kubelet-config-dir" "path" . "type" "Directory" "readOnly" true) }}
{{- end }}
{{- toYaml $paths }}
{{- end }}

{{/* "true" if a value that may be auto is on, from (list VALUE DETECTED). */}}
{{- define "sweepd.auto" -}}
{{- if kindIs "bool" (first .) }}{{ if first . }}true{{ end }}{{ else if last . }}true{{ end }}
{{- end }}

{{- define "sweepd.onOpenShift" -}}
{{ include "sweepd.auto" (list .Values.openShift (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- end }}
