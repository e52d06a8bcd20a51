/* SPDX-License-Identifier: MIT */
/* What one client takes from its device's ledger, and gives back. */
#ifndef VN_ACCOUNT_H
#define VN_ACCOUNT_H

#include "chip/ledger.h"

/* A client's place in the ledger. Once closed or evicted, it fails with -ENODEV. */
struct vn_account {
	struct vn_device *device;
	struct drm_vneuron_client_info *record; /* guarded by the local lock */
	u32 slot;
	u64 ticket;
};

int vn_account_open(struct vn_account *account, struct vn_device *device, bool even_if_lost);
void vn_account_close(struct vn_account *account);

static inline bool vn_account_is_evicted(const struct vn_account *account)
{
	return READ_ONCE(account->device->ledger->tickets[account->slot]) != account->ticket;
}

/* Needs no lock, and so may be out of date by a moment. */
static inline bool vn_account_holds(const struct vn_account *account, u32 core)
{
	return !vn_account_is_evicted(account) &&
	       (vn_ledger_cores_of(account->device->ledger, account->slot) & BIT(core));
}

/*
 * Fails with -ENODEV if the account or its device is gone, and -EACCES unless it holds
 * @cores. Called with the local lock held.
 */
int vn_account_check(const struct vn_account *account, u32 cores);

int vn_account_claim(struct vn_account *account, u32 cores);
int vn_account_release(struct vn_account *account, u32 cores);
int vn_account_holdings(struct vn_account *account, struct drm_vneuron_holdings *holdings);

int vn_account_charge(struct vn_account *account, u32 core, u32 use, u64 size);
void vn_account_refund(struct vn_account *account, u32 core, u32 use, u64 size);

#endif
