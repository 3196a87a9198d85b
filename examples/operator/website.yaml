apiVersion: example.com/v1
kind: Website
metadata: { name: hello }
spec: { image: kubedrill/app, replicas: 1 }
