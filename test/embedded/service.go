package embedded

import (
	"context"
	"path/filepath"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// service is the runtime as gRPC sees it.
type service struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	*Runtime
}

func matches(labels, selector map[string]string) bool {
	for key, value := range selector {
		if labels[key] != value {
			return false
		}
	}
	return true
}

func (r *Runtime) addSandbox(config *runtimeapi.PodSandboxConfig) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := r.newID()
	r.sandboxes[id] = &runtimeapi.PodSandbox{
		Id: id, Metadata: config.GetMetadata(), Labels: config.GetLabels(), Annotations: config.GetAnnotations(),
		State: runtimeapi.PodSandboxState_SANDBOX_READY, CreatedAt: time.Now().UnixNano(),
	}
	return id
}

// StopSandbox stops a sandbox and its containers.
func (r *Runtime) StopSandbox(id string) {
	for _, c := range r.all() {
		if c.SandboxID == id {
			c.Stop()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if sandbox := r.sandboxes[id]; sandbox != nil {
		sandbox.State = runtimeapi.PodSandboxState_SANDBOX_NOTREADY
	}
}

func (r *Runtime) removeSandbox(id string) {
	for _, c := range r.all() {
		if c.SandboxID == id {
			c.Remove()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sandboxes, id)
}

func (r *Runtime) addContainer(sandbox, path string, config *runtimeapi.ContainerConfig) *Container {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &Container{ID: r.newID(), SandboxID: sandbox, Path: path, runtime: r, config: config, createdAt: time.Now()}
	r.containers[c.ID] = c
	return c
}

func (r *Runtime) find(id string) (*Container, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.containers[id]; c != nil {
		return c, nil
	}
	return nil, status.Errorf(codes.NotFound, "container %q: not found", id)
}

func (s service) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{
		Version: "0.1.0", RuntimeName: s.flavour.runtimeName(), RuntimeVersion: "0.0.0-embedded", RuntimeApiVersion: "v1",
	}, nil
}

func (s service) RunPodSandbox(_ context.Context, request *runtimeapi.RunPodSandboxRequest) (*runtimeapi.RunPodSandboxResponse, error) {
	return &runtimeapi.RunPodSandboxResponse{PodSandboxId: s.addSandbox(request.GetConfig())}, nil
}

func (s service) StopPodSandbox(_ context.Context, request *runtimeapi.StopPodSandboxRequest) (*runtimeapi.StopPodSandboxResponse, error) {
	s.StopSandbox(request.GetPodSandboxId())
	return &runtimeapi.StopPodSandboxResponse{}, nil
}

func (s service) RemovePodSandbox(_ context.Context, request *runtimeapi.RemovePodSandboxRequest) (*runtimeapi.RemovePodSandboxResponse, error) {
	s.removeSandbox(request.GetPodSandboxId())
	return &runtimeapi.RemovePodSandboxResponse{}, nil
}

func (s service) ListPodSandbox(_ context.Context, request *runtimeapi.ListPodSandboxRequest) (*runtimeapi.ListPodSandboxResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := &runtimeapi.ListPodSandboxResponse{}
	for _, sandbox := range s.sandboxes {
		if matches(sandbox.GetLabels(), request.GetFilter().GetLabelSelector()) {
			reply.Items = append(reply.Items, proto.CloneOf(sandbox))
		}
	}
	return reply, nil
}

func (s service) CreateContainer(_ context.Context, request *runtimeapi.CreateContainerRequest) (*runtimeapi.CreateContainerResponse, error) {
	path := request.GetConfig().GetLogPath()
	if path != "" {
		path = filepath.Join(request.GetSandboxConfig().GetLogDirectory(), path)
	}
	return &runtimeapi.CreateContainerResponse{ContainerId: s.addContainer(request.GetPodSandboxId(), path, request.GetConfig()).ID}, nil
}

func (s service) StartContainer(_ context.Context, request *runtimeapi.StartContainerRequest) (*runtimeapi.StartContainerResponse, error) {
	c, err := s.find(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	return &runtimeapi.StartContainerResponse{}, c.start()
}

func (s service) RemoveContainer(_ context.Context, request *runtimeapi.RemoveContainerRequest) (*runtimeapi.RemoveContainerResponse, error) {
	if c, err := s.find(request.GetContainerId()); err == nil {
		c.Remove()
	}
	return &runtimeapi.RemoveContainerResponse{}, nil
}

func (s service) ListContainers(_ context.Context, request *runtimeapi.ListContainersRequest) (*runtimeapi.ListContainersResponse, error) {
	reply := &runtimeapi.ListContainersResponse{}
	for _, c := range s.all() {
		if matches(c.config.GetLabels(), request.GetFilter().GetLabelSelector()) {
			reply.Containers = append(reply.Containers, &runtimeapi.Container{
				Id: c.ID, PodSandboxId: c.SandboxID, Metadata: c.config.GetMetadata(), Labels: c.config.GetLabels(),
				State: c.status().GetState(), CreatedAt: c.createdAt.UnixNano(), ImageRef: imageID,
			})
		}
	}
	return reply, nil
}

func (s service) ContainerStatus(ctx context.Context, request *runtimeapi.ContainerStatusRequest) (*runtimeapi.ContainerStatusResponse, error) {
	if hook := s.onStatus.Load(); hook != nil && *hook != nil {
		if err := (*hook)(ctx, request.GetContainerId()); err != nil {
			return nil, err
		}
	}
	c, err := s.find(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	return &runtimeapi.ContainerStatusResponse{Status: c.status()}, nil
}

func (s service) ReopenContainerLog(ctx context.Context, request *runtimeapi.ReopenContainerLogRequest) (*runtimeapi.ReopenContainerLogResponse, error) {
	c, err := s.find(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	if hook := s.hook.Load(); hook != nil && *hook != nil {
		return &runtimeapi.ReopenContainerLogResponse{}, (*hook)(ctx, c.ID, c.Reopen)
	}
	return &runtimeapi.ReopenContainerLogResponse{}, c.Reopen()
}
