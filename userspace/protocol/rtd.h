/* SPDX-License-Identifier: MIT */
/* What neuron-rtd and its client agree on, beside the messages. */
#ifndef VN_PROTOCOL_RTD_H
#define VN_PROTOCOL_RTD_H

#define RTD_NAME "neuron-rtd"
#define RTD_DEFAULT_ADDRESS "unix:/run/neuron.sock"
#define RTD_IF_TOO_LARGE "use chunks or shared memory"

#endif
