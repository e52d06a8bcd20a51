# SPDX-License-Identifier: MIT
# scripts/package rpm builds this, and defines vneuron_version from the file VERSION.

%{!?python3_sitelib: %global python3_sitelib %(/usr/bin/python3 -c "import site; print(site.getsitepackages()[-1])")}
# Optimised across files, floating point could move out of the section that sets its mode.
%global _lto_cflags %{nil}
%global _build_id_links none
%global aws /opt/aws/neuron
%global completions %{_datadir}/bash-completion/completions
%global same_build %{version}-%{release}
%define scriptlet() %(sed '/^#/d' '%{_sourcedir}/%1.sh')
%global about %{expand:
vneuron emulates AWS's Inferentia and Trainium devices, and runs ONNX models
on them with real results.}

Name:           vneuron
Version:        %{vneuron_version}
Release:        1%{?dist}
Summary:        Virtual Inferentia
License:        MIT
Group:          Development/Tools
Packager:       The vneuron authors <authors@vneuron.example.org>
Source0:        vneuron-%{version}.tar.gz
Source1:        aws.sh
Source2:        daemon.sh
Source3:        module.sh
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gcc, help2man, make, meson >= 0.61, protobuf-c-compiler, python3-devel
BuildRequires:  pkgconfig(jansson), pkgconfig(libdrm), pkgconfig(libevent_pthreads), pkgconfig(libfabric)
BuildRequires:  pkgconfig(libkmod), pkgconfig(libmicrohttpd), pkgconfig(libnghttp2)
BuildRequires:  pkgconfig(libpcre2-8), pkgconfig(libprotobuf-c), pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libxxhash), pkgconfig(libzip), pkgconfig(mount), pkgconfig(ncursesw)
# Its own assembler lacks AVX-VNNI.
%if 0%{?rhel} == 9
BuildRequires:  gcc-toolset-13
%endif

%description %{about}

%package dkms
Summary:        Virtual Inferentia: kernel module
BuildArch:      noarch
Requires:       dkms, systemd-udev
Requires(preun): dkms
Conflicts:      aws-neuron-dkms, aws-neuronx-dkms

%description dkms %{about}

This package builds the accel driver with DKMS, loads it at boot, and gives
its nodes and enough locked memory to the group render.

%package libs
Summary:        Virtual Inferentia: runtime libraries
Recommends:     libfabric

%description libs %{about}

This package has libvneuron and libnrt. Without the kernel module, they run
the chip inside the calling process.

%package devel
Summary:        Virtual Inferentia: headers
Requires:       vneuron-libs%{?_isa} = %{same_build}

%description devel %{about}

This package has the headers and pkg-config files of libvneuron and libnrt,
and the example programs.

%package tools
Summary:        Virtual Inferentia: compiler and commands
Requires:       vneuron-libs%{?_isa} = %{same_build}
# It is opened when it is needed, so rpm cannot see this.
Requires:       libkmod.so.2()(64bit)

%description tools %{about}

This package has the command vneuron, with the ONNX compiler, neuron-ls,
neuron-top, neuron-monitor, nccom-test, and a runtime for containers.

%package daemon
Summary:        Virtual Inferentia: gRPC daemon
Requires:       vneuron-libs%{?_isa} = %{same_build}
Requires(post): systemd
Requires(postun): findutils, shadow-utils

%description daemon %{about}

This package has neuron-rtd, its units, neuron-cli and the device plugin for
Kubernetes. The units are not enabled, since the daemon takes every core.

%package -n python3-vneuron
Summary:        Virtual Inferentia: Python package
BuildArch:      noarch
Requires:       vneuron-tools = %{same_build}, python3-numpy

%description -n python3-vneuron %{about}

This package runs such models on NumPy arrays.

%package aws-compat
Summary:        Virtual Inferentia: AWS's paths and package names
BuildArch:      noarch
Requires:       vneuron-daemon = %{same_build}, vneuron-devel = %{same_build}
Requires:       vneuron-tools = %{same_build}
Recommends:     vneuron-dkms
Provides:       aws-neuron-runtime, aws-neuron-tools, aws-neuronx-runtime-lib, aws-neuronx-tools
Conflicts:      aws-neuron-runtime, aws-neuron-tools, aws-neuronx-runtime-lib, aws-neuronx-tools
Conflicts:      aws-neuron-runtime-base, aws-neuronx-oci-hook

%description aws-compat %{about}

This package fills /opt/aws/neuron with links to vneuron, for the programs
that look there. It cannot be installed beside AWS's own packages.

%prep
%setup -q

%build
%if 0%{?rhel} == 9
. /opt/rh/gcc-toolset-13/enable
%endif
LDFLAGS="$LDFLAGS -Wl,--hash-style=both" meson setup build --prefix %{_prefix} --libdir %{_libdir} \
    -Db_pie=true -Dpython_dir=%{python3_sitelib}
ninja -C build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} meson install -C build --no-rebuild
make -C system DESTDIR=%{buildroot} LIBDIR=%{_libdir}

%check
VNEURON_BACKEND=embedded VNEURON_STATE_DIR=$PWD/state build/userspace/tools/vneuron doctor

%preun dkms
%{scriptlet module}
[ "$1" -ne 0 ] || stop_module
[ -z "$(dkms status vneuron/%{version})" ] || dkms remove vneuron/%{version} --all

# Not in post: on an upgrade the old package's preun runs after that, and would undo it.
%posttrans dkms
%{scriptlet module}
[ -n "$(dkms status vneuron/%{version})" ] || dkms add vneuron/%{version}
build_for_every_kernel %{version} && start_module %{version}

%post libs -p /sbin/ldconfig

%postun libs -p /sbin/ldconfig

%post daemon
%{scriptlet daemon}
set_up_daemon

%preun daemon
%{scriptlet daemon}
[ "$1" -ne 0 ] || stop_daemons

%postun daemon
%{scriptlet daemon}
[ "$1" -ne 0 ] || forget_daemons
reload_units

# Where the distribution has not compiled the modules, Python has done so itself.
%preun -n python3-vneuron
[ "$1" -ne 0 ] || rm -rf %{python3_sitelib}/vneuron/__pycache__

%pre aws-compat
%{scriptlet aws}
[ "$1" -ne 1 ] || refuse_to_overwrite

%postun aws-compat
%{scriptlet aws}
[ "$1" -ne 0 ] || retire_bin

%files dkms
%license LICENSE
%config(noreplace) /etc/modprobe.d/vneuron.conf
%config(noreplace) /etc/security/limits.d/vneuron.conf
%{_prefix}/lib/modules-load.d/vneuron.conf
%{_prefix}/lib/udev/rules.d/72-vneuron.rules
%{_usrsrc}/vneuron-%{version}

# rpmlint lets a package of libraries have nothing else but documents.
%files libs
%doc LICENSE
%{_libdir}/*.so.1

%files devel
%doc userspace/examples/*.c userspace/examples/*.py userspace/examples/fashion.onnx
%doc userspace/examples/*.sbatch userspace/examples/*.yaml userspace/examples/*.ipynb
%{_includedir}/*
%{_libdir}/*.so
%{_libdir}/pkgconfig/*.pc

%files tools
%doc README.md docs
%config(noreplace) /etc/sysctl.d/60-vneuron.conf
%config(noreplace) /etc/vneuron.conf
%{_bindir}/nccom-test
%{_bindir}/neuron-{ls,monitor,top}
%{_bindir}/vneuron*
%{completions}/nccom-test
%{completions}/neuron-{ls,monitor,top}
%{completions}/vneuron*
%{_mandir}/man1/nccom-test.1*
%{_mandir}/man1/neuron-{ls,monitor,top}.1*
%{_mandir}/man1/vneuron*
%dir %{_datadir}/vneuron
%{_datadir}/vneuron/*.json

%files daemon
%{_bindir}/neuron-{cli,device-plugin,rtd}
%{completions}/neuron-{cli,device-plugin,rtd}
%{_mandir}/man1/neuron-{cli,device-plugin,rtd}*
%{_prefix}/lib/systemd/system/neuron-rtd*.service
%{_prefix}/lib/sysusers.d/vneuron.conf
%dir %{_datadir}/vneuron
%{_datadir}/vneuron/proto

%files -n python3-vneuron
%{python3_sitelib}/vneuron

%files aws-compat
%dir /opt/aws
%dir %{aws}
%dir %{aws}/config
%config(noreplace) %{aws}/config/neuron-rtd.config
%{aws}/bin
%{aws}/include
%{aws}/lib

%changelog
* Sat Jan 02 2027 The vneuron authors <authors@vneuron.example.org> - 0.2.0-1
- Buckets, state, language models, PyTorch, collectives and Kubernetes.

* Fri Dec 25 2026 The vneuron authors <authors@vneuron.example.org> - 0.1.0-1
- The module, the runtime, the tools, the daemon and the Python package.
