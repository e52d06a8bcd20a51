# SPDX-License-Identifier: MIT
rpc_dependencies = [
  common, dependency('libprotobuf-c'), dependency('libnghttp2'), dependency('libevent_core')]
rpc = declare_dependency(
  dependencies: rpc_dependencies,
  link_with: static_library('rpc',
    'budget.c', 'call.c', 'channel.c', 'connection.c', 'peer.c', 'pulse.c', 'scratch.c',
    'server.c', 'socket.c', 'wire.c',
    dependencies: rpc_dependencies))
