# SPDX-License-Identifier: MIT
# A ParallelCluster queue of ordinary instances, each with a virtual inf2.24xlarge.
# This has not been tried on AWS. Replace what is in capitals.
Region: us-east-1
Image:
  Os: ubuntu2404
HeadNode:
  InstanceType: t3.medium
  Networking:
    SubnetId: SUBNET
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: neuron
      # ParallelCluster keeps Slurm's GRES settings to itself, so a job takes whole nodes.
      JobExclusiveAllocation: true
      ComputeResources:
        - Name: virtual
          InstanceType: c6i.4xlarge
          MaxCount: 16
      Networking:
        SubnetIds:
          - SUBNET
      Iam:
        S3Access:
          - BucketName: BUCKET
      CustomActions:
        OnNodeConfigured:
          # A copy of scripts/install
          Script: s3://BUCKET/install
          Args:
            - --repository
            - https://REPOSITORY
            - --profile
            - inf2.24xlarge
            # With the module, every user would need the group render.
            - --no-module
