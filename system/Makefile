# SPDX-License-Identifier: MIT
# What lies at fixed places outside the prefix. The debs and the rpms both install it from here.

LIBDIR ?= /usr/lib

version := $(shell cat ../VERSION)
source := $(DESTDIR)/usr/src/vneuron-$(version)
aws := $(DESTDIR)/opt/aws/neuron
put := install -D -m 644

.PHONY: all rules source settings aws

all: rules source settings aws

# Two of these are for the administrator to edit, so a second run leaves them alone.
rules: $(DESTDIR)/etc/modprobe.d/vneuron.conf $(DESTDIR)/etc/security/limits.d/vneuron.conf
	$(put) udev.rules $(DESTDIR)/usr/lib/udev/rules.d/72-vneuron.rules
	$(put) modules-load.conf $(DESTDIR)/usr/lib/modules-load.d/vneuron.conf

$(DESTDIR)/etc/modprobe.d/vneuron.conf:
	$(put) modprobe.conf $@

$(DESTDIR)/etc/security/limits.d/vneuron.conf:
	$(put) limits.conf $@

source:
	install -d $(source)
	cp -r $(addprefix ../,Kbuild VERSION driver uapi) $(source)
	rm $(source)/driver/chip/meson.build
	sed 's/^PACKAGE_VERSION=.*/PACKAGE_VERSION="$(version)"/' ../dkms.conf >$(source)/dkms.conf

settings:
	$(put) vneuron.conf $(DESTDIR)/etc/vneuron.conf
	$(put) sysctl.conf $(DESTDIR)/etc/sysctl.d/60-vneuron.conf

aws:
	install -d $(addprefix $(aws)/,bin lib include)
	ln -sf $(addprefix /usr/bin/neuron-,cli ls monitor rtd top) /usr/bin/nccom-test $(aws)/bin
	ln -sf /usr/bin/vneuron-runc $(aws)/bin/oci_neuron_hook_wrapper.sh
	ln -sf $(LIBDIR)/libnrt.so $(LIBDIR)/libnrt.so.1 $(aws)/lib
	ln -sf /usr/include/nrt $(aws)/include
	$(put) neuron-rtd.config $(aws)/config/neuron-rtd.config
