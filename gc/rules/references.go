package rules

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sweepd/sweepd/gc/policy"
)

// The resources that a workload can refer to. The chart has the same list, for the permissions.
const (
	claimsResource                 = "persistentvolumeclaims"
	configMapsResource             = "configmaps"
	secretsResource                = "secrets"
	serviceAccountsResource        = "serviceaccounts"
	servicesResource               = "services"
	replicaSetsResource            = "replicasets.apps"
	resourceClaimsResource         = "resourceclaims.resource.k8s.io"
	resourceClaimTemplatesResource = "resourceclaimtemplates.resource.k8s.io"
	priorityClassesResource        = "priorityclasses.scheduling.k8s.io"
	runtimeClassesResource         = "runtimeclasses.node.k8s.io"
)

// isNamespaced has each resource that a workload can refer to.
var isNamespaced = map[string]bool{
	claimsResource: true, configMapsResource: true, secretsResource: true, serviceAccountsResource: true, servicesResource: true,
	replicaSetsResource: true, resourceClaimsResource: true, resourceClaimTemplatesResource: true,
	priorityClassesResource: false, runtimeClassesResource: false,
}

// anyOrdinal ends the name that stands for all claims of a StatefulSet's template. No real name has a star.
const anyOrdinal = "-*"

// withAnyOrdinal returns data-db-* for data-db-3, and nothing for a name without an ordinal.
func withAnyOrdinal(name string) string {
	stem := strings.TrimRight(name, "0123456789")
	if stem == name || !strings.HasSuffix(stem, "-") {
		return ""
	}
	return strings.TrimSuffix(stem, "-") + anyOrdinal
}

type reference struct{ resource, name string }

type references []reference

// referencesOf returns what a pod or a workload needs now, or will need when it next starts a pod.
func referencesOf(workload metav1.Object) (r references) {
	switch w := workload.(type) {
	case *corev1.Pod:
		r.addPod(w)
	case *corev1.ReplicationController:
		if w.Spec.Template != nil {
			r.addSpec(&w.Spec.Template.Spec)
		}
	case *appsv1.Deployment:
		r.addSpec(&w.Spec.Template.Spec)
	case *appsv1.ReplicaSet: // An old revision counts too, since a rollback starts it again.
		r.addSpec(&w.Spec.Template.Spec)
	case *appsv1.DaemonSet:
		r.addSpec(&w.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		r.addSpec(&w.Spec.Template.Spec)
		r.add(servicesResource, w.Spec.ServiceName)
		for _, template := range w.Spec.VolumeClaimTemplates {
			r.add(claimsResource, template.Name+"-"+w.Name+anyOrdinal)
		}
	case *batchv1.CronJob:
		r.addSpec(&w.Spec.JobTemplate.Spec.Template.Spec)
	case *batchv1.Job:
		if policy.FinishOfJob(w).Outcome == policy.Unfinished {
			r.addSpec(&w.Spec.Template.Spec)
		}
	}
	return r
}

func (r *references) add(resource, name string) {
	if name != "" {
		*r = append(*r, reference{resource, name})
	}
}

func (r *references) addSecret(secret *corev1.LocalObjectReference) {
	if secret != nil {
		r.add(secretsResource, secret.Name)
	}
}

// addPod takes only the claims of a finished pod, which never starts again.
func (r *references) addPod(pod *corev1.Pod) {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			r.add(claimsResource, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			r.add(claimsResource, pod.Name+"-"+volume.Name)
		}
	}
	if policy.FinishOfPod(pod).Outcome != policy.Unfinished {
		return
	}
	r.addSpec(&pod.Spec)
	// After a rollback, a Deployment's pods belong to an old ReplicaSet, which a rule would take for a leftover.
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil && owner.Kind == "ReplicaSet" && pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "" {
		r.add(replicaSetsResource, owner.Name)
	}
	for _, status := range pod.Status.ResourceClaimStatuses {
		r.add(resourceClaimsResource, ptr.Deref(status.ResourceClaimName, ""))
	}
}

func (r *references) addSpec(spec *corev1.PodSpec) {
	r.add(serviceAccountsResource, cmp.Or(spec.ServiceAccountName, "default"))
	r.add(priorityClassesResource, spec.PriorityClassName)
	r.add(runtimeClassesResource, ptr.Deref(spec.RuntimeClassName, ""))
	for _, secret := range spec.ImagePullSecrets {
		r.add(secretsResource, secret.Name)
	}
	for _, claim := range spec.ResourceClaims {
		r.add(resourceClaimsResource, ptr.Deref(claim.ResourceClaimName, ""))
		r.add(resourceClaimTemplatesResource, ptr.Deref(claim.ResourceClaimTemplateName, ""))
	}
	for i := range spec.Volumes {
		r.addVolume(&spec.Volumes[i].VolumeSource)
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		r.addEnvironment(container.Env, container.EnvFrom)
	}
	for _, container := range spec.EphemeralContainers {
		r.addEnvironment(container.Env, container.EnvFrom)
	}
}

func (r *references) addVolume(volume *corev1.VolumeSource) {
	switch {
	case volume.PersistentVolumeClaim != nil:
		r.add(claimsResource, volume.PersistentVolumeClaim.ClaimName)
	case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
		if origin := volume.Ephemeral.VolumeClaimTemplate.Spec.DataSource; origin != nil && origin.Kind == "PersistentVolumeClaim" {
			r.add(claimsResource, origin.Name)
		}
	case volume.ConfigMap != nil:
		r.add(configMapsResource, volume.ConfigMap.Name)
	case volume.Secret != nil:
		r.add(secretsResource, volume.Secret.SecretName)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				r.add(configMapsResource, source.ConfigMap.Name)
			}
			if source.Secret != nil {
				r.add(secretsResource, source.Secret.Name)
			}
		}
	case volume.CSI != nil:
		r.addSecret(volume.CSI.NodePublishSecretRef)
	case volume.AzureFile != nil:
		r.add(secretsResource, volume.AzureFile.SecretName)
	case volume.CephFS != nil:
		r.addSecret(volume.CephFS.SecretRef)
	case volume.Cinder != nil:
		r.addSecret(volume.Cinder.SecretRef)
	case volume.FlexVolume != nil:
		r.addSecret(volume.FlexVolume.SecretRef)
	case volume.ISCSI != nil:
		r.addSecret(volume.ISCSI.SecretRef)
	case volume.RBD != nil:
		r.addSecret(volume.RBD.SecretRef)
	}
}

func (r *references) addEnvironment(variables []corev1.EnvVar, sources []corev1.EnvFromSource) {
	for _, variable := range variables {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			r.add(configMapsResource, from.ConfigMapKeyRef.Name)
		case from.SecretKeyRef != nil:
			r.add(secretsResource, from.SecretKeyRef.Name)
		}
	}
	for _, source := range sources {
		if source.ConfigMapRef != nil {
			r.add(configMapsResource, source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			r.add(secretsResource, source.SecretRef.Name)
		}
	}
}
