package cleanupjob

import (
	"encoding/json"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What a cleanup Job carries, whatever the annotation prefix.
const (
	// subjectKey is a label with the object's UID, and an annotation with the whole subject.
	subjectKey  = "sweepd.io/cleanup-for"
	stageKey    = "sweepd.io/cleanup-stage"
	deadlineKey = "sweepd.io/cleanup-deadline"
	// ttlKey holds the Job's ttlSecondsAfterFinished until its result is safe, however long the controller is down.
	ttlKey    = "sweepd.io/cleanup-ttl"
	scriptKey = "sweepd.io/cleanup-script"
)

const (
	scriptDir = "/sweepd"
	podUser   = 65532
)

// newJob returns a held Job whose pod passes the restricted Pod Security Standard.
func newJob(s subject, o jobOptions, g grant, variables []corev1.EnvVar) *batchv1.Job {
	about, _ := json.Marshal(s) // Strings always encode.
	labels := map[string]string{subjectKey: string(s.UID)}
	command := []string{scriptDir + "/script"}
	if !strings.HasPrefix(g.script, "#!") {
		command = append([]string{"/bin/sh"}, command...)
	}
	pod := corev1.PodSpec{
		RestartPolicy:      corev1.RestartPolicyNever,
		ServiceAccountName: o.serviceAccount,
		EnableServiceLinks: new(false),
		// A shell that is process 1 ignores SIGTERM, so the usual 30 s would only prolong a timeout.
		TerminationGracePeriodSeconds: new(int64(5)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true),
			RunAsUser:    new(int64(podUser)), RunAsGroup: new(int64(podUser)), FSGroup: new(int64(podUser)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: "cleanup", Image: o.image, Command: command, WorkingDir: "/tmp",
			Env:                      append(variables, corev1.EnvVar{Name: "HOME", Value: "/tmp"}),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			VolumeMounts: []corev1.VolumeMount{
				{Name: "script", MountPath: scriptDir, ReadOnly: true},
				{Name: "tmp", MountPath: "/tmp"},
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
		Volumes: []corev1.Volume{
			// The pod carries a copy: the ConfigMap may expire too, or be swapped after its consent was read.
			{Name: "script", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
				DefaultMode: new(int32(0o555)),
				Items: []corev1.DownwardAPIVolumeFile{{
					Path:     "script",
					FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + scriptKey + "']"},
				}},
			}}},
			{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
	}
	if !g.token {
		pod.AutomountServiceAccountToken = new(false)
	}
	// The Job has no owner, or it would be collected along with the object.
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name: s.jobName(), Labels: labels,
			Annotations: map[string]string{
				subjectKey: string(about), stageKey: string(held), ttlKey: strconv.Itoa(int(o.ttlSeconds)),
				"sweepd.io/collect": "false", // Neither finishedJobs nor a rule may take the result away.
			},
		},
		Spec: batchv1.JobSpec{
			Suspend:               new(true),
			BackoffLimit:          &o.backoffLimit,
			ActiveDeadlineSeconds: new(wholeSeconds(o.timeout)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{scriptKey: g.script}},
				Spec:       pod,
			},
		},
	}
}
