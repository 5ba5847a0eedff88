package readers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sweepd/sweepd/test/program"
)

// source is a container's log in the kubelet's layout, PODS/NAMESPACE_POD_UID/CONTAINER/N.log.
type source struct {
	live, pods                string
	namespace, pod, container string
}

func sourceOf(t program.T, live string) source {
	t.Helper()
	podDir := filepath.Dir(filepath.Dir(live))
	names := strings.Split(filepath.Base(podDir), "_")
	if len(names) != 3 {
		t.Fatalf("%s is not in a pod's log directory", live)
	}
	container := filepath.Base(filepath.Dir(live))
	return source{live: live, pods: filepath.Dir(podDir), namespace: names[0], pod: names[1], container: container}
}

// glob is a collector's usual pattern, narrowed to this container. It matches no rotated file.
func (s source) glob() string { return filepath.Join(filepath.Dir(s.live), "*.log") }

func (s source) links() string { return filepath.Join(filepath.Dir(s.pods), "containers") }

// linkGlob is the usual /var/log/containers/*.log, narrowed to this pod.
func (s source) linkGlob() string {
	return filepath.Join(s.links(), "*"+s.pod+"_"+s.namespace+"_*.log")
}

// labels is what ./otel and ./imitation print before each line of this container.
func (s source) labels() string { return s.namespace + " " + s.pod + " " + s.container + "|" }

// awaitLink returns the kubelet's link, POD_NAMESPACE_CONTAINER-ID.log.
func (s source) awaitLink(t program.T) (link string) {
	t.Helper()
	pattern := filepath.Join(s.links(), s.pod+"_"+s.namespace+"_"+s.container+"-*.log")
	program.Eventually(t, time.Minute, func() error {
		links, _ := filepath.Glob(pattern)
		for _, link = range links {
			if target, _ := os.Readlink(link); target == s.live {
				return nil
			}
		}
		return fmt.Errorf("no link to %s matches %s", s.live, pattern)
	})
	return link
}

func (s source) awaitFirstLines(t program.T) {
	t.Helper()
	program.Eventually(t, time.Minute, func() error {
		info, err := os.Stat(s.live)
		if err == nil && info.Size() < 1<<10 {
			err = fmt.Errorf("%s has only %d bytes", s.live, info.Size())
		}
		return err
	})
}
