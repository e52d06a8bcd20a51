# SPDX-License-Identifier: MIT
obstacle := $(shell sh $(src)/driver/check-kernel $(objtree))
$(if $(obstacle),$(error $(obstacle)))

obj-m := vneuron.o

linux := coredump.o device.o fdinfo.o file.o fpu_$(SRCARCH).o identity.o ioctl.o memory.o \
	module.o sysfs.o thread.o $(if $(CONFIG_DRM),drm.o)
chip := account.o buffer.o client.o command.o fault.o handle.o health.o job.o ledger.o \
	object.o pool.o profile.o program.o query.o queue.o revoke.o ring.o scheduler.o \
	tenancy.o tree.o tree_layout.o wait.o watchdog.o
ops := attention.o chunk.o conv.o copy.o elementwise.o gather.o matmul.o normalize.o \
	product.o reduce.o step.o verify.o walk.o windows.o winograd.o worker.o
kernels-y := integer.o move.o plain.o row.o scalar_math.o
kernels-$(CONFIG_X86_64) += avx2.o
kernels-$(CONFIG_ARM64) += neon.o

kernel-objects := $(addprefix driver/chip/kernels/,$(kernels-y))
vneuron-y := $(addprefix driver/,$(linux)) $(addprefix driver/chip/,$(chip)) \
	$(addprefix driver/chip/ops/,$(ops)) $(kernel-objects)

# Before Linux 5.18, kbuild asks for C89.
ccflags-y := -std=gnu11 -Wno-declaration-after-statement -I$(obj) -I$(src)/driver -I$(src)/uapi \
	-DVNEURON_VERSION='"$(shell cat $(src)/VERSION)"'

# Only the compute kernels may use floating point. Older kernels do not name the flags for that.
ifdef CONFIG_ARM64
CC_FLAGS_NO_FPU ?= -mgeneral-regs-only
else
CC_FLAGS_FPU ?= -mhard-float -msse -msse2
endif
# Contraction is off so that both backends give the same bits.
$(foreach object,$(kernel-objects), \
	$(eval CFLAGS_$(object) := $(CC_FLAGS_FPU) -ffp-contract=off -fno-math-errno) \
	$(eval CFLAGS_REMOVE_$(object) := $(CC_FLAGS_NO_FPU)))
CFLAGS_driver/chip/kernels/avx2.o += -mavx2 -mfma -mf16c

# With no probe the file must compile, or a broken toolchain would answer no to everything.
probes = $(shell sed -n 's/^.ifdef PROBE_//p' $<)
try-probe = $(CC) $(c_flags) -w -fsyntax-only $<
quiet_cmd_probe = PROBE   $@
      cmd_probe = $(try-probe); \
	echo '/* For Linux $(KERNELRELEASE) */' >$@; \
	for name in $(probes); do \
		! $(try-probe) -DPROBE_$$name 2>/dev/null || echo "$(pound)define HAVE_$$name 1" >>$@; \
	done

targets += probed.h
$(obj)/probed.h: $(src)/driver/probes.c FORCE
	$(call if_changed,probe)
$(addprefix $(obj)/,$(vneuron-y)): $(obj)/probed.h
