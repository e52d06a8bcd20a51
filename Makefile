# SPDX-License-Identifier: MIT
# The front door. Meson builds userspace and kbuild the module, both under $(BUILD).

BUILD ?= build
PREFIX ?= /usr/local
KDIR ?= /lib/modules/$(shell uname -r)/build

user := $(BUILD)/user
module := $(abspath $(BUILD))/module/$(notdir $(realpath $(KDIR)))

.PHONY: all install install-rules module clean

all: $(user)/build.ninja
	ninja -C $(user)

$(user)/build.ninja:
	meson setup $(user)

install: $(user)/build.ninja
	meson configure $(user) --prefix "$$(realpath -ms -- "$(PREFIX)")"
	meson install -C $(user)

# For a module that DKMS has built: its udev rule, its loading at boot, and locked memory.
install-rules:
	$(MAKE) -C system rules

# kbuild writes next to the sources, so each kernel gets a tree of links to them.
module:
	@test -f "$(KDIR)/Makefile" || { \
		echo "No kernel headers in $(KDIR). Install them, or set KDIR." >&2; exit 1; }
	@mkdir -p "$(module)"
	@find "$(module)" -xtype l -delete
	@cp -rsf $(addprefix "$(CURDIR)"/,Kbuild VERSION driver uapi) "$(module)"
	$(MAKE) -C "$(KDIR)" M="$(module)" modules
	@echo "Built $(module)/vneuron.ko"

# A cluster that lost its folder could no longer be taken down.
clean:
	@test ! -d "$(BUILD)/cluster" || scripts/cluster down --folder "$(BUILD)/cluster"
	rm -rf $(BUILD)
