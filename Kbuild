# SPDX-License-Identifier: MIT
obj-m := vneuron.o

linux := coredump.o device.o fdinfo.o file.o fpu.o identity.o ioctl.o memory.o module.o \
	sysfs.o sysfs_counters.o sysfs_info.o sysfs_layout.o thread.o
chip := buffer.o client.o command.o fault.o health.o job.o ledger.o object.o pool.o \
	profile.o program.o query.o queue.o ring.o tenancy.o watchdog.o
ops := chunk.o conv.o copy.o depthwise.o elementwise.o gather.o matmul.o normalize.o \
	pooling.o product.o reduce.o step.o verify.o walk.o winograd.o worker.o
kernels := avx2.o convert.o integer.o plain.o row.o scalar_math.o

kernel-objects := $(addprefix driver/chip/kernels/,$(kernels))
vneuron-y := $(addprefix driver/,$(linux)) $(addprefix driver/chip/,$(chip)) \
	$(addprefix driver/chip/ops/,$(ops)) $(kernel-objects)

ccflags-y := -I$(src)/driver -I$(src)/uapi -DVNEURON_VERSION='"$(shell cat $(src)/VERSION)"'

# Only the compute kernels may use floating point. Older kernels do not name the
# flags for that. Contraction is off so that both backends give the same bits.
fpu-flags := $(or $(CC_FLAGS_FPU),-mhard-float -msse -msse2) -ffp-contract=off -fno-math-errno
$(foreach object,$(kernel-objects), \
	$(eval CFLAGS_$(object) := $(fpu-flags)) \
	$(eval CFLAGS_REMOVE_$(object) := $(CC_FLAGS_NO_FPU)))
CFLAGS_driver/chip/kernels/avx2.o += -mavx2 -mfma
