# SPDX-License-Identifier: MIT
"""Starts as many Ray nodes as its argument says, writes their address to descriptor 3, and stays.

Not with 'ray start', which adds a node only if it may also look for this machine's public address.
"""

import os
import signal
import sys

from ray.cluster_utils import Cluster

CPUS = 4

os.set_inheritable(3, False)
cluster = Cluster(enable_token_auth=False)
for number in range(1, int(sys.argv[1]) + 1):
    # Ray's neuron-ls and the node's workers inherit it.
    os.environ["VNEURON_STATE_DIR"] = f"/run/cluster/nodes/node{number}"
    cluster.add_node(node_name=f"node{number}", num_cpus=CPUS, include_dashboard=False)
os.write(3, f"{cluster.address}\n".encode())
signal.pause()
