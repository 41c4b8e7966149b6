# shellcheck shell=bash disable=SC2154 # common.sh and containers.sh set the variables.
# A real Kubernetes API server and controllers, inside the test's network, with stand-ins/node.py to run the pods.

kubectl() { "${inside[@]}" kubectl "$@"; }

# Its one namespace enforces Pod Security `restricted`.
start_cluster() {
  need_conda etcd etcd
  need_conda kubernetes-server kube-apiserver kube-controller-manager
  need_conda kubernetes-client kubectl
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$scratch/tokens.csv"
  quietly openssl genrsa -out "$scratch/accounts.key" 2048

  in_background etcd "${inside[@]}" etcd --data-dir "$scratch/etcd"
  in_background apiserver "${inside[@]}" kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --cert-dir "$scratch/certificates" --token-auth-file "$scratch/tokens.csv" \
    --service-cluster-ip-range 10.96.0.0/24 --service-account-issuer test \
    --service-account-key-file "$scratch/accounts.key" --service-account-signing-key-file "$scratch/accounts.key"

  export KUBECONFIG=$scratch/kubeconfig KUBECACHEDIR=$scratch/kubecache
  cat >"$KUBECONFIG" <<CONFIG
apiVersion: v1
kind: Config
current-context: test
contexts: [{ name: test, context: { cluster: test, user: admin, namespace: test } }]
users: [{ name: admin, user: { token: "$token" } }]
clusters:
  - name: test
    cluster: { server: "https://127.0.0.1:6443", certificate-authority: $scratch/certificates/apiserver.crt }
CONFIG
  eventually 90 kubectl get --raw /readyz
  in_background controllers "${inside[@]}" kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
    --secure-port 0 --controllers deployment,replicaset,job,garbagecollector,serviceaccount,disruption
  quietly kubectl create namespace test
  quietly kubectl label namespace test pod-security.kubernetes.io/{enforce,warn}=restricted
  eventually 60 kubectl get serviceaccount default

  quietly "${inside[@]}" podman network create cluster
  in_background node "${inside[@]}" python "$here/stand-ins/node.py" "$scratch/volumes"
}

# accept_kind GROUP VERSION KIND: lets the server store an operator's objects, whatever they hold.
accept_kind() {
  quietly kubectl create --filename - <<CRD
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ${3,,}s.$1 }
spec:
  group: $1
  scope: Namespaced
  names: { kind: $3, plural: ${3,,}s }
  versions:
    - name: $2
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
CRD
}
