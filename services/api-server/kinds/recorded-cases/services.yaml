- name: a Service with no ports
  object: { kind: Service, metadata: { name: 1st }, spec: { type: Public, sessionAffinity: Sticky } }
  errors:
    - 'metadata.name: Invalid value: "1st": a DNS-1035 label must consist of lower case alphanumeric characters or ''-'', start with an alphabetic character, and end with an alphanumeric character (e.g. ''my-name'',  or ''abc-123'', regex used for validation is ''[a-z]([-a-z0-9]*[a-z0-9])?'')'
    - "spec.ports: Required value"
    - 'spec.sessionAffinity: Unsupported value: "Sticky": supported values: "ClientIP", "None"'
    - 'spec.type: Unsupported value: "Public": supported values: "ClusterIP", "ExternalName", "LoadBalancer", "NodePort"'

- name: a Service with bad ports
  object:
    kind: Service
    spec:
      externalTrafficPolicy: Local
      ports: [{ port: 0 }, { name: a, port: 80, nodePort: 30001, targetPort: "8080" }, { name: a, port: 81 }]
  errors:
    - "spec.ports[0].name: Required value"
    - "spec.ports[0].port: Invalid value: 0: must be between 1 and 65535, inclusive"
    - "spec.ports[0].targetPort: Invalid value: 0: must be between 1 and 65535, inclusive"
    - 'spec.ports[1].targetPort: Invalid value: "8080": must contain at least one letter (a-z)'
    - 'spec.ports[2].name: Duplicate value: "a"'
    - "spec.ports[1].nodePort: Forbidden: may not be used when `type` is 'ClusterIP'"
    - 'spec.externalTrafficPolicy: Invalid value: "Local": may only be set for externally-accessible services'

- name: a headless NodePort Service
  object: { kind: Service, spec: { type: NodePort, clusterIP: None, ports: &ports [{ port: 80 }] } }
  errors:
    - 'spec.clusterIPs[0]: Invalid value: "None": may not be set to ''None'' for NodePort services'

- name: a node port out of range
  object: { kind: Service, spec: { type: NodePort, ports: [{ port: 80, nodePort: 80 }] } }
  errors:
    - "spec.ports[0].nodePort: Invalid value: 80: provided port is not in the valid range. The range of valid ports is 30000-32767"

- name: an address out of range
  object: { kind: Service, spec: { clusterIP: 192.0.2.1, ports: *ports } }
  errors:
    - 'spec.clusterIPs: Invalid value: ["192.0.2.1"]: failed to allocate IP 192.0.2.1: the provided IP (192.0.2.1) is not in the valid range. The range of valid IPs is 10.96.0.0/16'

- name: an address that is none
  object: { kind: Service, spec: { clusterIP: nonsense, ports: *ports } }
  errors:
    - 'spec.clusterIPs[0]: Invalid value: "nonsense": must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)'

- name: a dual-stack Service
  object: { kind: Service, spec: { ipFamilyPolicy: RequireDualStack, ports: *ports } }
  errors:
    - 'spec.ipFamilyPolicy: Invalid value: "RequireDualStack": this cluster is not configured for dual-stack services'

- name: an ExternalName Service with no name
  object: { kind: Service, spec: { type: ExternalName } }
  errors:
    - "spec.externalName: Required value"

- name: a Service turned headless
  object: { kind: Service, spec: { ports: *ports } }
  patch: [{ op: replace, path: /spec/clusterIP, value: None }]
  errors:
    - 'spec.clusterIPs[0]: Invalid value: ["None"]: may not change once set'

- name: a LoadBalancer turned ClusterIP
  object: { kind: Service, spec: { type: LoadBalancer, externalTrafficPolicy: Local, ports: *ports } }
  patch: [{ op: replace, path: /spec/type, value: ClusterIP }]

- name: a NodePort turned ExternalName
  object: { kind: Service, spec: { type: NodePort, ports: *ports } }
  patch:
    - { op: replace, path: /spec/type, value: ExternalName }
    - { op: add, path: /spec/externalName, value: example.com }

- name: a bad EndpointSlice
  object:
    {
      kind: EndpointSlice,
      addressType: IPv4,
      endpoints: [{ addresses: [] }, { addresses: [127.0.0.1] }],
      ports: [{}, {}],
    }
  errors:
    - 'ports[1].name: Duplicate value: ""'
    - "endpoints[0].addresses: Required value: must contain at least 1 address"
    - 'endpoints[1].addresses[0]: Invalid value: "127.0.0.1": may not be in the loopback range (127.0.0.0/8, ::1/128)'
