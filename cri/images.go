package cri

import (
	"context"
	"slices"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// UnusedImageBytes estimates what the kubelet would free by removing the images that no container uses.
// containerd gives download sizes, which are too low, and a layer counts once for each image that has it.
func (c *Client) UnusedImageBytes(ctx context.Context) (bytes int64, err error) {
	images, err := runtimeapi.NewImageServiceClient(c.connection).ListImages(ctx, &runtimeapi.ListImagesRequest{})
	if err != nil {
		return 0, err
	}
	containers, err := c.runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{})
	if err != nil {
		return 0, err
	}
	used := map[string]bool{}
	for _, container := range containers.GetContainers() {
		used[container.GetImageId()], used[container.GetImageRef()] = true, true
	}
	for _, image := range images.GetImages() {
		isUsed := used[image.GetId()] || slices.ContainsFunc(image.GetRepoDigests(), func(digest string) bool { return used[digest] })
		if !isUsed && !image.GetPinned() {
			bytes += int64(image.GetSize())
		}
	}
	return bytes, nil
}
