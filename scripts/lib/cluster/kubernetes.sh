# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the settings come from init
# Starts Kubernetes with one node, and installs the chart.
# shellcheck source=scripts/lib/cluster/images.sh
. "$top/scripts/lib/cluster/images.sh"

# Pods look for the API at the first address of the services, so it needs no proxy.
API=10.96.0.1
NODE=192.0.2.1

make_credentials() {
	local token

	token=$(openssl rand -hex 16)
	echo "$token,admin,admin,system:masters" >tokens
	quietly openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -keyout key -out certificate \
		-subj /CN=kubernetes -addext "subjectAltName=IP:$API"
	cat >kubeconfig <<-END
		apiVersion: v1
		kind: Config
		current-context: vneuron
		contexts: [{name: vneuron, context: {cluster: vneuron, user: admin}}]
		clusters: [{name: vneuron, cluster: {server: "https://$API", certificate-authority: $machine/certificate}}]
		users: [{name: admin, user: {token: "$token"}}]
	END
	chmod 600 key tokens kubeconfig
}

start_control_plane() {
	local client=(--kubeconfig=kubeconfig --leader-elect=false --secure-port=0)

	etcd --data-dir /var/lib/etcd &>etcd.log &
	kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$NODE --secure-port=443 \
		--tls-cert-file=certificate --tls-private-key-file=key --token-auth-file=tokens \
		--authorization-mode=RBAC --service-account-issuer=https://$API \
		--service-account-key-file=key --service-account-signing-key-file=key \
		--service-cluster-ip-range=$API/24 --allow-privileged \
		--kubelet-preferred-address-types=InternalIP &>apiserver.log &
	until kubectl get --raw /readyz &>/dev/null; do
		kill -0 $! || die "the API server has ended; see $folder/machine/apiserver.log"
		sleep 0.2
	done
	kube-scheduler "${client[@]}" &>scheduler.log &
	kube-controller-manager "${client[@]}" --service-account-private-key-file=key \
		--root-ca-file=certificate --flex-volume-plugin-dir=/var/lib/volumes &>controllers.log &
}

load_images() {
	until ctr version &>/dev/null; do
		kill -0 $! || die "the node did not start; see $folder/machine/node.log"
		sleep 0.2
	done
	import_image base
	import_image vneuron "$prefix"/bin/* "$prefix"/lib/lib*.so.1
	import_image kube-scheduler "$(command -v kube-scheduler)"
}

# All that Kubernetes keeps is in these two.
mount -t tmpfs -o mode=755 lib /var/lib
mount -t tmpfs -o mode=755 log /var/log
ip address add $API/32 dev lo
ip address add $NODE/32 dev lo
cd "$machine" || exit
setting KUBECONFIG "$machine/kubeconfig"
setting KUBECACHEDIR /var/lib/kubectl
setting CONTAINERD_NAMESPACE k8s.io
setting NO_PROXY '*'
# The node's label decides.
setting VNEURON_PROFILE ''
mkdir -p /var/lib/kubelet/vneuron/machine
mount --bind /var/lib/kubelet/vneuron/machine ../nodes/node1

make_credentials
start_control_plane
env -i PATH="$PATH" bash "$top/scripts/lib/cluster/kubernetes-node" $NODE "$profile" \
	"$cache/unpacked/containernetworking-plugins/usr/lib/cni" &>node.log &
load_images
until kubectl wait --for=condition=Ready node/node1 &>/dev/null; do
	sleep 0.2
done
helm install vneuron "$top/system/kubernetes" --namespace kube-system --wait \
	--set "profile=$profile,scheduler.enabled=true,scheduler.image=kube-scheduler"
until [[ $(kubectl get node/node1 -o 'jsonpath={.status.allocatable}') =~ neuron\":\"[1-9].*neuroncore\":\"[1-9] ]]; do
	sleep 0.2
done
cd ..
