// SPDX-License-Identifier: MIT
/* The pages behind the chip's objects: allocated here, or the client's own hugepages. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/dma-mapping.h>
#include <linux/sched/user.h>
#include <linux/vmalloc.h>

#include "device.h"

/*
 * The "device" is a CPU that works on the pages themselves. A sync could only
 * copy a stale bounce buffer over its results, or discard their cache lines.
 */
#define DMA_ATTRS DMA_ATTR_SKIP_CPU_SYNC

static int allocate_page_list(struct vn_memory *memory)
{
	/* Beyond this, kvmalloc() warns and the counts that GUP and vmap() take overflow. */
	if (memory->page_count > INT_MAX / sizeof(*memory->pages))
		return -ENOMEM;
	memory->pages = kvmalloc_array(memory->page_count, sizeof(*memory->pages), VN_GFP);
	return memory->pages ? 0 : -ENOMEM;
}

static int map_for_chip(struct vn_memory *memory)
{
	memory->data = vmap(memory->pages, memory->page_count, VM_MAP, PAGE_KERNEL);
	return memory->data ? 0 : -ENOMEM;
}

static void put_pages(struct page **pages, unsigned long count)
{
	while (count--) {
		put_page(pages[count]);
		cond_resched();
	}
}

int vn_memory_alloc(struct vn_memory *memory, u64 size)
{
	unsigned long done;
	int err;

	*memory = (struct vn_memory){ .page_count = DIV_ROUND_UP(size, PAGE_SIZE) };
	err = allocate_page_list(memory);
	if (err)
		return err;

	for (done = 0; done < memory->page_count; done++) {
		if (fatal_signal_pending(current)) {
			err = -EINTR;
			goto err_put;
		}
		memory->pages[done] = alloc_page(VNEURON_PAGE_GFP | __GFP_ZERO);
		if (!memory->pages[done]) {
			err = -ENOMEM;
			goto err_put;
		}
		cond_resched();
	}
	err = map_for_chip(memory);
	if (err)
		goto err_put;
	return 0;

err_put:
	put_pages(memory->pages, done);
	kvfree(memory->pages);
	return err;
}

/* By user, as io_uring does it: a charge by process would multiply with fork(). */
static int charge_memlock(struct vn_memory *memory)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	struct user_struct *user = current_user();
	long locked = atomic_long_read(&user->locked_vm);

	if (capable(CAP_IPC_LOCK))
		return 0;
	do {
		if (locked + memory->page_count > limit)
			return -EDQUOT;
	} while (!atomic_long_try_cmpxchg(&user->locked_vm, &locked, locked + memory->page_count));
	/* Before Linux 6.0 a module can hold a user in no other way. */
	memory->payer = get_current_cred();
	return 0;
}

static void refund_memlock(struct vn_memory *memory)
{
	if (!memory->payer)
		return;
	atomic_long_sub(memory->page_count, &memory->payer->user->locked_vm);
	put_cred(memory->payer);
}

/*
 * Whole pages only, so that the charge is all that the pin holds. And hugetlb
 * only, which keeps out the file mappings that a long-term write pin can corrupt.
 */
static bool are_whole_hugepages(struct page **pages, unsigned long count)
{
	for (unsigned long i = 0; i < count;) {
		struct page *head = compound_head(pages[i]);
		unsigned long span = compound_nr(head);

		if (!PageHuge(head) || span > count - i)
			return false;
		for (unsigned long n = 0; n < span; n++, i++)
			if (page_to_pfn(pages[i]) != page_to_pfn(head) + n)
				return false;
		cond_resched();
	}
	return true;
}

static int pin_hugepages(struct vn_memory *memory, u64 address)
{
	int pinned = pin_user_pages_fast(address, memory->page_count, FOLL_WRITE | FOLL_LONGTERM,
					 memory->pages);
	int err = 0;

	if (pinned < 0)
		return pinned;
	if (pinned != memory->page_count)
		err = -EFAULT;
	else if (!are_whole_hugepages(memory->pages, pinned))
		err = -EINVAL;
	if (err)
		unpin_user_pages(memory->pages, pinned);
	return err;
}

static int map_for_dma(struct vn_memory *memory, struct device *dev)
{
	int err = sg_alloc_table_from_pages(&memory->table, memory->pages, memory->page_count, 0,
					    memory->page_count << PAGE_SHIFT, VN_GFP);

	if (err)
		return err;
	err = dma_map_sgtable(dev, &memory->table, DMA_BIDIRECTIONAL, DMA_ATTRS);
	if (err) {
		sg_free_table(&memory->table);
		return err;
	}
	memory->dma_device = dev;
	memory->dma_segments = memory->table.nents;
	return 0;
}

int vn_memory_pin(struct vn_memory *memory, struct vn_device *device, u64 address, u64 size)
{
	int err;

	*memory = (struct vn_memory){ .page_count = size >> PAGE_SHIFT };
	err = charge_memlock(memory);
	if (err)
		return err;
	err = allocate_page_list(memory);
	if (err)
		goto err_refund;
	err = pin_hugepages(memory, address);
	if (err)
		goto err_free_list;
	err = map_for_chip(memory);
	if (err)
		goto err_unpin;
	err = map_for_dma(memory, &to_vneuron_device(device)->platform->dev);
	if (err)
		goto err_unmap;

	memory->flags = VNEURON_BUFFER_HUGEPAGES | VNEURON_BUFFER_DMA_MAPPED;
	return 0;

err_unmap:
	vunmap(memory->data);
err_unpin:
	unpin_user_pages(memory->pages, memory->page_count);
err_free_list:
	kvfree(memory->pages);
err_refund:
	refund_memlock(memory);
	return err;
}

/* The module is its machine's only host. */
u64 vn_backing_elsewhere(struct vn_machine *machine)
{
	return 0;
}

void vn_memory_free(struct vn_memory *memory)
{
	vunmap(memory->data);
	if (memory->dma_device) {
		dma_unmap_sgtable(memory->dma_device, &memory->table, DMA_BIDIRECTIONAL, DMA_ATTRS);
		sg_free_table(&memory->table);
		unpin_user_pages_dirty_lock(memory->pages, memory->page_count, true);
		refund_memlock(memory);
	} else {
		put_pages(memory->pages, memory->page_count);
	}
	kvfree(memory->pages);
}
