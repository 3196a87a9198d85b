# kubedrill up -f deploy/cluster.yaml
nodes:
  - { name: general-1, zone: east, cpu: 2, memory: 4Gi }
  - { name: general-2, zone: west, cpu: 2, memory: 4Gi }
  - name: batch-1
    zone: west
    cpu: 4
    memory: 8Gi
    labels: { pool: batch }
    taints:
      - { key: pool, value: batch, effect: NoSchedule }
speed: 10
routingDelay: 500ms
images:
  - match: registry.example.com/shop/*
    standIn: { startup: 3s, cpuPerRequest: 5ms }
