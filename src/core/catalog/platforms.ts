// How much grace the managed platforms and their autoscalers give.

export const PROVIDERS = ['gke', 'gke-autopilot', 'eks', 'aks', 'openshift'] as const;

/** The managed platform that the cluster runs on, whose limits on grace then apply. */
export type Provider = (typeof PROVIDERS)[number];

/** The annotations, each with its value, by which a pod forbids cluster-autoscaler and Karpenter to evict it. */
export const DO_NOT_EVICT = [
  ['cluster-autoscaler.kubernetes.io/safe-to-evict', 'false'],
  ['karpenter.sh/do-not-disrupt', 'true'],
] as const;

export const SCALE_DOWN_SECONDS = 600;

/** GKE's own autoscaler waits this long from 1.32.7. */
export const GKE_SCALE_DOWN_SECONDS = 3600;

export const SCALES_DOWN: Readonly<Record<Provider, string>> = {
  gke: 'a GKE scale-down gives',
  'gke-autopilot': 'a GKE Autopilot scale-down gives',
  eks: 'an EKS node group gives 900s and cluster-autoscaler',
  aks: 'an AKS scale-down gives',
  openshift: "OpenShift's cluster autoscaler gives",
};

export const SPOT_NOTICE_SECONDS: Readonly<Record<Provider, number>> = {
  gke: 15,
  'gke-autopilot': 15,
  aks: 30,
  eks: 120,
  openshift: 120,
};

export const SPOT_LABELS: readonly { label: string; value: string; provider?: Provider }[] = [
  { label: 'cloud.google.com/gke-spot', value: 'true', provider: 'gke' },
  { label: 'cloud.google.com/gke-preemptible', value: 'true', provider: 'gke' },
  { label: 'cloud.google.com/gke-provisioning', value: 'spot', provider: 'gke' },
  { label: 'kubernetes.azure.com/scalesetpriority', value: 'spot', provider: 'aks' },
  { label: 'eks.amazonaws.com/capacityType', value: 'SPOT', provider: 'eks' },
  { label: 'karpenter.sh/capacity-type', value: 'spot' },
];
