# Shaped as kubeadm writes it: sorted keys, zero durations, and a logging block that is not sweepd's.
apiVersion: kubelet.config.k8s.io/v1beta1
authentication:
  anonymous:
    enabled: false
  webhook:
    cacheTTL: 0s
    enabled: true
cgroupDriver: systemd
clusterDNS:
- 10.96.0.10
containerLogMaxFiles: 7
containerLogMaxSize: 50Mi
containerLogMaxWorkers: 2
containerLogMonitorInterval: 30s
containerRuntimeEndpoint: unix:///run/crio/crio.sock
evictionHard:
  nodefs.available: 10%
imageMinimumGCAge: 0s
kind: KubeletConfiguration
logging:
  flushFrequency: 0
  format: json
  options:
    json:
      infoBufferSize: "0"
  verbosity: 4
memorySwap: {}
podLogsDir: /data/pods
staticPodPath: /etc/kubernetes/manifests
tlsCertFile: /var/lib/kubelet/pki/kubelet.crt
tlsPrivateKeyFile: /var/lib/kubelet/pki/kubelet.key
