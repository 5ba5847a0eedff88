package embedded

import (
	"context"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The runtime stores no images and no layers. It reports these sizes, each in the way of its flavour.
const (
	// ImageBytes is the size of its one image, unpacked.
	ImageBytes = 3 << 20
	// WritableBytes is the size of each container's writable layer.
	WritableBytes = 64 << 10

	imageID            = "embedded"
	imageDownloadBytes = 1 << 20
	imageMetadataBytes = 4 << 10
)

// imageService is the runtime's second gRPC service.
type imageService struct {
	runtimeapi.UnimplementedImageServiceServer
	*Runtime
}

func (r *Runtime) usage(bytes int) *runtimeapi.FilesystemUsage {
	return &runtimeapi.FilesystemUsage{
		FsId: &runtimeapi.FilesystemIdentifier{Mountpoint: r.private}, UsedBytes: &runtimeapi.UInt64Value{Value: uint64(bytes)},
	}
}

func (s imageService) ImageFsInfo(context.Context, *runtimeapi.ImageFsInfoRequest) (*runtimeapi.ImageFsInfoResponse, error) {
	used := imageMetadataBytes
	if s.flavour == Containerd {
		used = ImageBytes + len(s.all())*WritableBytes
	}
	return &runtimeapi.ImageFsInfoResponse{ImageFilesystems: []*runtimeapi.FilesystemUsage{s.usage(used)}}, nil
}

func (s imageService) ListImages(context.Context, *runtimeapi.ListImagesRequest) (*runtimeapi.ListImagesResponse, error) {
	image := &runtimeapi.Image{Id: imageID, Size: ImageBytes}
	if s.flavour == Containerd {
		image.Size = imageDownloadBytes
	}
	images := []*runtimeapi.Image{image}
	if unused := s.unusedImage.Load(); unused > 0 {
		images = append(images, &runtimeapi.Image{Id: "unused", Size: unused})
	}
	return &runtimeapi.ListImagesResponse{Images: images}, nil
}

// SetUnusedImage has the runtime list an image of that size that no container uses, or with zero none.
func (r *Runtime) SetUnusedImage(bytes uint64) { r.unusedImage.Store(bytes) }

func (s service) ListContainerStats(context.Context, *runtimeapi.ListContainerStatsRequest) (*runtimeapi.ListContainerStatsResponse, error) {
	reply := &runtimeapi.ListContainerStatsResponse{}
	for _, c := range s.all() {
		reply.Stats = append(reply.Stats, &runtimeapi.ContainerStats{
			Attributes: &runtimeapi.ContainerAttributes{Id: c.ID}, WritableLayer: s.usage(WritableBytes),
		})
	}
	return reply, nil
}
