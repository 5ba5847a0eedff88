apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereports.sweepd.io
spec:
  group: sweepd.io
  scope: Cluster
  names: {kind: NodeReport, listKind: NodeReportList, plural: nodereports, singular: nodereport}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # There is no spec to shield, so there is no status subresource, and a first write is one request.
      additionalPrinterColumns:
        - {name: Rotating, type: string, jsonPath: '.status.conditions[?(@.type=="RotationHealthy")].status'}
        - {name: In-Budget, type: string, jsonPath: '.status.conditions[?(@.type=="DiskBudgetMet")].status'}
        - {name: Finished, type: integer, jsonPath: .status.totals.finishedContainers}
        - {name: Stale, type: integer, jsonPath: .status.totals.staleObjects}
        - {name: Log-Bytes, type: integer, jsonPath: .status.totals.logBytes}
        - {name: Reclaimed, type: integer, jsonPath: .status.totals.reclaimedBytes}
        - {name: Updated, type: date, jsonPath: .status.updatedAt}
        # A string, since a date column cannot show a time to come.
        - {name: Fresh-Until, type: string, jsonPath: .status.freshUntil}
        - {name: Settings, type: string, jsonPath: '.status.conditions[?(@.type=="SettingsAccepted")].reason'}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Loud, type: string, jsonPath: '.status.loudestContainers[?(@.loud==true)].pod'}
        - {name: Max-Size, type: integer, priority: 1, jsonPath: .status.limits.maxSizeBytes}
        - {name: Max-Files, type: integer, priority: 1, jsonPath: .status.limits.maxFiles}
        - {name: Limits, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="LimitsKnown")].reason'}
        - {name: Collecting, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="CollectionHealthy")].status'}
        - {name: Dry-Run, type: boolean, priority: 1, jsonPath: .status.dryRun}
        - {name: Loudest, type: string, priority: 1, jsonPath: '.status.loudestContainers[0].pod'}
      schema:
        openAPIV3Schema:
          description: What sweepd's agent finds on the Node of the same name, which owns the report.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              type: object
              properties:
                updatedAt: {type: string, format: date-time, description: When the agent last wrote. It does so about every five minutes even if nothing changed.}
                freshUntil: {type: string, format: date-time, description: A working agent writes again before this time. After it the report is stale.}
                version: {type: string, description: The version of the agent that wrote.}
                dryRun: {type: boolean, description: True if the agent removes nothing.}
                limits:
                  description: The node's log limits. A source is setting, kubelet, raised or unknown, and an unknown limit is 0.
                  type: object
                  properties:
                    maxSizeBytes: {type: integer, format: int64}
                    maxSizeSource: {type: string}
                    maxFiles: {type: integer}
                    maxFilesSource: {type: string}
                kubeletPeak:
                  description: The most that the kubelet has said it keeps of a container. An answer that cannot be verified does not lower it.
                  type: object
                  properties:
                    maxSizeBytes: {type: integer, format: int64}
                    maxFiles: {type: integer}
                    totalBytes: {type: integer, format: int64}
                observed:
                  description: Present only with observeOnly. It says how far files pass their limits, and what the agent would drop.
                  type: object
                  properties:
                    containersOverLimit: {type: integer, description: The containers whose live file was seen above its limit.}
                    largestFilePercent: {type: integer, format: int64, description: The largest live file seen in percent of its limit.}
                    wouldDropBytes: {type: integer, format: int64, description: What the limits would drop now.}
                    containers:
                      description: Those over their limit or with files to drop, furthest over first.
                      type: array
                      maxItems: 10
                      items:
                        type: object
                        properties:
                          namespace: {type: string}
                          pod: {type: string}
                          container: {type: string}
                          largestFileBytes: {type: integer, format: int64}
                          limitBytes: {type: integer, format: int64}
                          wouldDropBytes: {type: integer, format: int64}
                    containersOmitted: {type: integer, description: How many that list leaves out.}
                totals:
                  description: These count everything, whatever the lists leave out.
                  type: object
                  properties:
                    runningContainers: {type: integer}
                    finishedContainers: {type: integer}
                    staleObjects: {type: integer}
                    staleBytes: {type: integer, format: int64, description: The log bytes of the stale objects.}
                    logBytes: {type: integer, format: int64, description: All pods' logs without the archive.}
                    collectedObjects: {type: integer, format: int64, description: What agents have removed from this node so far.}
                    reclaimedBytes: {type: integer, format: int64, description: The log bytes that this freed.}
                conditions:
                  description: RotationHealthy, DiskBudgetMet, CollectionHealthy, SettingsAccepted and LimitsKnown.
                  type: array
                  maxItems: 16
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string, maxLength: 1024}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
                finishedContainers:
                  description: The exited containers that the runtime still has, newest first.
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    properties:
                      namespace: {type: string}
                      pod: {type: string}
                      container: {type: string}
                      attempt: {type: integer, description: The restarts before this run.}
                      exitCode: {type: integer}
                      reason: {type: string, description: "The runtime's word for the exit, such as OOMKilled."}
                      finishedAt: {type: string, format: date-time}
                      logBytes: {type: integer, format: int64}
                finishedContainersOmitted: {type: integer, description: How many that list leaves out.}
                staleObjects:
                  description: What is left over on the node, largest first.
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    properties:
                      kind: {type: string, description: "Container, Sandbox, LogDirectory, LogRun or LogLink."}
                      namespace: {type: string}
                      pod: {type: string}
                      name: {type: string, description: "The runtime's ID, a path below the log directory, or a link's name."}
                      bytes: {type: integer, format: int64}
                      since: {type: string, format: date-time, description: When it or its pod was last active.}
                      reason: {type: string, description: Why it is still there.}
                staleObjectsOmitted: {type: integer, description: How many that list leaves out.}
                loudestContainers:
                  description: The running containers that write the most. Those that are loud come first, and then the fastest.
                  type: array
                  maxItems: 5
                  items:
                    type: object
                    properties:
                      namespace: {type: string}
                      pod: {type: string}
                      container: {type: string}
                      bytesPerSecond: {type: integer, format: int64}
                      logBytes: {type: integer, format: int64}
                      loud: {type: boolean, description: True while the container floods its log. The setting containerLogLoudRate says from which rate.}
                loudestContainersOmitted: {type: integer, description: How many that list leaves out.}
