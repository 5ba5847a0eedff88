version: "2"
run:
  build-tags: [e2e]
  allow-parallel-runners: true
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [github.com/sweepd/sweepd]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    # cmd → agent → {rotator, gc, logapi} → logstore → {cri, queue} → internal. docs/architecture.md gives the reasons.
    depguard:
      rules:
        cmd:
          list-mode: lax
          files: ["${config-path}/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/sweepd/sweepd/test, desc: "test code is no part of the shipped programs"}
            - {pkg: github.com/sweepd/sweepd/bench, desc: "benchmark code is no part of the shipped programs"}
        agent:
          list-mode: lax
          files: ["${config-path}/agent/**", "!$test"]
          allow:
            - github.com/sweepd/sweepd/agent
            - github.com/sweepd/sweepd/rotator
            - github.com/sweepd/sweepd/gc
            - github.com/sweepd/sweepd/logapi
            - github.com/sweepd/sweepd/logstore
            - github.com/sweepd/sweepd/cri
            - github.com/sweepd/sweepd/queue
            - github.com/sweepd/sweepd/internal
          deny: [{pkg: github.com/sweepd/sweepd, desc: "agent imports only the layers below it"}]
        rotator:
          list-mode: lax
          files: ["${config-path}/rotator/**", "!$test"]
          allow:
            - github.com/sweepd/sweepd/rotator
            - github.com/sweepd/sweepd/logstore
            - github.com/sweepd/sweepd/cri
            - github.com/sweepd/sweepd/queue
            - github.com/sweepd/sweepd/internal
          deny: [{pkg: github.com/sweepd/sweepd, desc: "rotator imports only logstore, cri, queue and internal"}]
        gc:
          list-mode: lax
          files: ["${config-path}/gc/**", "!$test"]
          allow:
            - github.com/sweepd/sweepd/gc
            - github.com/sweepd/sweepd/logstore
            - github.com/sweepd/sweepd/cri
            - github.com/sweepd/sweepd/queue
            - github.com/sweepd/sweepd/internal
          deny: [{pkg: github.com/sweepd/sweepd, desc: "gc imports only logstore, cri, queue and internal"}]
        logapi:
          list-mode: lax
          files: ["${config-path}/logapi/**", "!$test"]
          allow:
            - github.com/sweepd/sweepd/logapi
            - github.com/sweepd/sweepd/logstore
            - github.com/sweepd/sweepd/cri
            - github.com/sweepd/sweepd/queue
            - github.com/sweepd/sweepd/internal
          deny: [{pkg: github.com/sweepd/sweepd, desc: "logapi imports only logstore, cri, queue and internal"}]
        logstore:
          list-mode: lax
          files: ["${config-path}/logstore/**", "!$test"]
          allow:
            - github.com/sweepd/sweepd/logstore
            - github.com/sweepd/sweepd/cri
            - github.com/sweepd/sweepd/queue
            - github.com/sweepd/sweepd/internal
          deny: [{pkg: github.com/sweepd/sweepd, desc: "logstore imports only cri, queue and internal"}]
        base:
          list-mode: lax
          files: ["${config-path}/cri/**", "${config-path}/queue/**", "${config-path}/internal/**", "!$test"]
          allow:
            - github.com/sweepd/sweepd/internal
          deny: [{pkg: github.com/sweepd/sweepd, desc: "cri, queue and internal import only internal"}]
        pure-planner:
          list-mode: strict
          files: ["${config-path}/rotator/retention/**", "!$test"]
          allow: [cmp, container/heap, math, slices, time, github.com/sweepd/sweepd/internal/config/limits, github.com/sweepd/sweepd/logstore/logdir]
        light-agent:
          list-mode: lax
          files:
            - "${config-path}/cmd/sweepd/**"
            - "${config-path}/agent/**"
            - "${config-path}/rotator/**"
            - "${config-path}/gc/*.go"
            - "${config-path}/gc/node/**"
            - "${config-path}/logapi/*.go"
            - "${config-path}/logapi/node/**"
            - "${config-path}/logstore/**"
            - "${config-path}/cri/**"
            - "${config-path}/queue/**"
            - "${config-path}/internal/**"
            - "!$test"
          allow: [github.com/sweepd/sweepd/gc/node$]
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: "the typed clientset would double the agent's memory"}
            - {pkg: k8s.io/client-go/informers, desc: "it imports the typed clientset"}
            - {pkg: k8s.io/client-go/discovery, desc: "it imports the typed clientset's scheme"}
            - {pkg: k8s.io/api/, desc: "the API's types are most of what a typed client costs"}
            - {pkg: k8s.io/apiserver, desc: "it imports typed clients"}
            - {pkg: github.com/sweepd/sweepd/gc/, desc: "the controller's packages import typed clients"}
            - {pkg: github.com/sweepd/sweepd/logapi/server, desc: "it imports typed clients"}
