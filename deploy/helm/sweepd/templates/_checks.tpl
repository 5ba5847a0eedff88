{{/*
Helm refuses what the programs would refuse. The schema checks each value's form, and these templates the
ranges and the rules between settings. Each takes (dict "root" $ "path" "agent.config" "settings" MAP).
*/}}

{{/* A count, a size in bytes or a duration in nanoseconds, from (list KIND VALUE). */}}
{{- define "sweepd.number" -}}
{{- $text := last . | toString | trim }}
{{- $total := 0.0 }}
{{- if eq (first .) "duration" }}
{{- $scales := dict "ns" 1 "us" 1e3 "µs" 1e3 "ms" 1e6 "s" 1e9 "m" 60e9 "h" 3600e9 "d" 86400e9 "w" 604800e9 }}
{{- range regexFindAll `[0-9.]+\s*[a-zµ]+` (lower $text) -1 }}
{{- $total = addf $total (mulf (regexFind `[0-9.]+` .) (get $scales (regexFind `[nuµm]s|[smhdw]` .))) }}
{{- end }}
{{- else }}
{{- $scales := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18
  "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 }}
{{- $unit := regexFind `[A-Za-z]*$` $text }}
{{- $total = mulf (trimSuffix $unit $text) (get $scales $unit | default 0) }}
{{- end }}
{{- $total }}
{{- end }}

{{/* It also takes "program": agent or controller. The ranges are generated from the program's own rules. */}}
{{- define "sweepd.checkRanges" -}}
{{- range $key, $range := .root.Files.Get (printf "defaults/%s-ranges.yaml" .program) | fromYaml }}
{{- $value := $.settings }}
{{- range splitList "." $key }}{{ $value = index ($value | default dict) . }}{{ end }}
{{- $text := toString $value | trim }}
{{- $problem := "" }}
{{- if or (kindIs "invalid" $value) (has (lower $text) (list "" "auto")) }}
{{- else if hasSuffix "%" $text }}
{{- if ge (trimSuffix "%" $text | trim | float64) 100.0 }}{{ $problem = "is not a percentage from 0 to below 100" }}{{ end }}
{{- else }}
{{- $number := include "sweepd.number" (list $range.kind $text) | float64 }}
{{- if and $range.zero (eq $number 0.0) }}
{{- else if and (eq $range.kind "size") (gt $number 0.0) (lt $number 1024.0) (regexMatch "[0-9]$" $text) }}
{{- $problem = "has no unit, such as Mi" }}
{{- else if lt $number (include "sweepd.number" (list $range.kind ($range.min | default 0)) | float64) }}
{{- $problem = printf "must be %v or more%s" ($range.min | default 0) (ternary ", or 0" "" (and $range.zero (hasKey $range "min"))) }}
{{- else if gt $number (include "sweepd.number" (list $range.kind $range.max) | float64) }}
{{- $problem = printf "must be %v or less" $range.max }}
{{- end }}
{{- end }}
{{- with $problem }}{{ fail (printf "%s.%s: %s %s" $.path $key $text .) }}{{ end }}
{{- end }}
{{- end }}

{{- define "sweepd.checkDaemon" -}}
{{- if ne (empty .settings.tlsCertFile) (empty .settings.tlsPrivateKeyFile) }}
{{- fail (printf "%s: tlsCertFile and tlsPrivateKeyFile need each other" .path) }}
{{- end }}
{{- if gt (regexFind "[0-9]+$" (toString .settings.metricsBindAddress) | atoi) 65535 }}
{{- fail (printf "%s.metricsBindAddress: a port is 65535 or less" .path) }}
{{- end }}
{{- end }}

{{- define "sweepd.controller.check" -}}
{{- include "sweepd.checkRanges" (set . "program" "controller") }}
{{- include "sweepd.checkDaemon" . }}
{{- include "sweepd.checkRules" (.settings.rules | default list) }}
{{- $seen := list }}
{{- range $i, $entry := .settings.nodeObjects.resources }}
{{- $path := printf "%s.nodeObjects.resources[%d]" $.path $i }}
{{- if eq (toString ($entry).resource | trim) "nodes" }}
{{- fail (printf "%s.resource: must be a kind of object about Nodes, not the Nodes themselves" $path) }}
{{- end }}
{{- range $seen }}
{{- if and (eq (toString (.).resource) (toString ($entry).resource)) (or (not (.).namespace) (not ($entry).namespace) (eq (toString .namespace) (toString $entry.namespace))) }}
{{- fail (printf "%s: covers the same objects as an earlier entry" $path) }}
{{- end }}
{{- end }}
{{- $seen = append $seen $entry }}
{{- end }}
{{- end }}

{{- define "sweepd.checkCeilings" -}}
{{- $settings := .settings }}
{{- range $limit, $kind := dict "containerLogMaxSize" "size" "containerLogMaxFiles" "count" }}
{{- $ceiling := include "sweepd.number" (list $kind (get $settings (print $limit "Ceiling") | default 0)) | float64 }}
{{- if and $ceiling (lt $ceiling (include "sweepd.number" (list $kind (get $settings $limit | default 0)) | float64)) }}
{{- fail (printf "%s.%sCeiling: must be 0, or at least %s" $.path $limit $limit) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "sweepd.agent.check" -}}
{{- include "sweepd.checkRanges" (set . "program" "agent") }}
{{- include "sweepd.checkDaemon" . }}
{{- include "sweepd.checkCeilings" . }}
{{- include "sweepd.checkBucket" . }}
{{- $settings := .settings }}

{{- $archives := include "sweepd.on" $settings.archive.ttl }}
{{- range $i, $override := $settings.namespaceOverrides | default list }}
{{- $path := printf "%s.namespaceOverrides[%d]" $.path $i }}
{{- if not ($override).namespaces }}
{{- fail (printf "%s.namespaces: must name a namespace or a glob, such as [team-*]" $path) }}
{{- end }}
{{- include "sweepd.checkRanges" (dict "root" $.root "path" $path "settings" $override "program" "agent") }}
{{- include "sweepd.checkCeilings" (dict "path" $path "settings" $override) }}
{{- $archives = or $archives (include "sweepd.on" (($override.archive | default dict).ttl | default 0)) }}
{{- end }}

{{- with $settings.containerRuntimeEndpoint }}
{{- if not (toString . | trimPrefix "unix://" | isAbs) }}
{{- fail (printf "%s.containerRuntimeEndpoint: %q is not a Unix socket" $.path (toString .)) }}
{{- end }}
{{- end }}

{{- $logs := toString $settings.podLogsDir }}
{{- $archive := toString $settings.archive.dir }}
{{- if or (not (isAbs $logs)) (eq (clean $logs) "/") }}
{{- fail (printf "%s.podLogsDir: must be an absolute path other than /" .path) }}
{{- end }}
{{- if or (not (isAbs $archive)) (hasPrefix (print (clean $logs) "/") (print (clean $archive) "/")) }}
{{- fail (printf "%s.archive.dir: must be an absolute path outside podLogsDir" .path) }}
{{- end }}
{{- $mount := include "sweepd.agent.mountOf" (list .root $logs) }}
{{- if not $mount }}
{{- fail (printf "agent.logDirs must have a directory that holds podLogsDir (%s)" $logs) }}
{{- end }}
{{- if and $archives (ne $mount (include "sweepd.agent.mountOf" (list .root $archive))) }}
{{- fail (printf "%s.archive.dir must be below %s like podLogsDir, since hard links do not cross mounts" .path $mount) }}
{{- end }}
{{- end }}
