# kubedrill up -f deploy/pools.yaml
pools:
  - { name: general, cpu: 2, memory: 4Gi, min: 1, max: 5 }
  - name: batch
    cpu: 8
    memory: 16Gi
    zones: [zone-a]
    taints:
      - { key: batch, effect: NoSchedule }
    max: 3
    provisioningTime: 3m
speed: 10
