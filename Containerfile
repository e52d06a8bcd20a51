# SPDX-License-Identifier: MIT
# vneuron's userspace, for an unprivileged container. docs/containers.md has the commands.
FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/lib/common.sh scripts/lib/
RUN bash -ec '. scripts/lib/common.sh && need_build_packages'
COPY . .
RUN meson setup build --prefix /usr -Ddebug=false -Dpython_dir=/usr/lib/python3/dist-packages && \
    meson install -C build --destdir /staged && \
    make -C system aws DESTDIR=/staged

FROM debian:12-slim
RUN apt-get update && \
    apt-get install -y --no-install-recommends libdrm2 libevent-pthreads-2.1-7 libjansson4 \
        libmicrohttpd12 libncursesw6 libnghttp2-14 libprotobuf-c1 libzip4 python3-numpy && \
    rm -rf /var/lib/apt/lists/* && \
    useradd --create-home --uid 1000 neuron
COPY --from=build /staged /
# Even where the host has the module. With a device passed in, set it to kernel.
ENV VNEURON_BACKEND=embedded
# By number, or a kubelet cannot tell that it is not root.
USER 1000
WORKDIR /home/neuron
