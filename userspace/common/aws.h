/* SPDX-License-Identifier: MIT */
#ifndef VN_AWS_H
#define VN_AWS_H

/* The release of AWS's runtime whose numbers and structures libnrt has. */
#define VN_AWS_RUNTIME_MINOR 30
#define VN_AWS_RUNTIME_VERSION "2.30.0"

#define VN_AWS_FOLDER "/opt/aws/neuron"

#endif
