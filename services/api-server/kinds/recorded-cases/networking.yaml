- name: a NetworkPolicy with bad ports
  object:
    kind: NetworkPolicy
    spec:
      ingress:
        - ports:
            - protocol: ICMP
            - port: 70000
            - port: 90
              endPort: 80
            - endPort: 80
            - port: http
              endPort: 90
            - port: Bad_Name
            - port: 1
              endPort: 70000
  errors:
    - 'spec.ingress[0].ports[0].protocol: Unsupported value: "ICMP": supported values: "TCP", "UDP", "SCTP"'
    - "spec.ingress[0].ports[1].port: Invalid value: 70000: must be between 1 and 65535, inclusive"
    - "spec.ingress[0].ports[2].endPort: Invalid value: 90: must be greater than or equal to `port`"
    - "spec.ingress[0].ports[3].endPort: Invalid value: 80: may not be specified when `port` is not specified"
    - "spec.ingress[0].ports[4].endPort: Invalid value: 90: may not be specified when `port` is non-numeric"
    - 'spec.ingress[0].ports[5].port: Invalid value: "Bad_Name": must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)'
    - "spec.ingress[0].ports[6].endPort: Invalid value: 70000: must be between 1 and 65535, inclusive"
- name: a NetworkPolicy with bad peers
  object:
    kind: NetworkPolicy
    spec:
      policyTypes:
        - Both
      egress:
        - to:
            - {}
            - ipBlock:
                cidr: 10.0.0.0/8
              podSelector: {}
            - ipBlock:
                cidr: 10.0.0.1
            - ipBlock:
                cidr: 10.0.0.0/16
                except:
                  - 10.1.0.0/24
                  - 10.0.0.0/16
                  - x
            - ipBlock: {}
  errors:
    - "spec.egress[0].to[0]: Required value: must specify a peer"
    - "spec.egress[0].to[1]: Forbidden: may not specify both ipBlock and another peer"
    - 'spec.egress[0].to[2].ipBlock.cidr: Invalid value: "10.0.0.1": must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)'
    - 'spec.egress[0].to[3].ipBlock.except[0]: Invalid value: "10.1.0.0/24": must be a strict subset of `cidr`'
    - 'spec.egress[0].to[3].ipBlock.except[1]: Invalid value: "10.0.0.0/16": must be a strict subset of `cidr`'
    - 'spec.egress[0].to[3].ipBlock.except[2]: Invalid value: "x": must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)'
    - "spec.egress[0].to[4].ipBlock.cidr: Required value"
    - 'spec.policyTypes[0]: Unsupported value: "Both": supported values: "Ingress", "Egress"'
- name: a NetworkPolicy with three types
  object:
    kind: NetworkPolicy
    spec:
      policyTypes:
        - Ingress
        - Egress
        - Ingress
  errors:
    - 'spec.policyTypes: Invalid value: ["Ingress","Egress","Ingress"]: may not specify more than two policyTypes'
- name: an Ingress with bad hosts
  object:
    kind: Ingress
    spec:
      rules:
        - host: 10.0.0.1
        - host: a.*.test
        - host: a.test:80
        - host: "*"
        - http:
            paths: []
      tls:
        - hosts:
            - A.test
  errors:
    - 'spec.rules[0].host: Invalid value: "10.0.0.1": must be a DNS name, not an IP address'
    - "spec.rules[1].host: Invalid value: \"a.*.test\": a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS subdomain, which must consist of lower case alphanumeric characters, '-' or '.' and end with an alphanumeric character (e.g. '*.example.com', regex used for validation is '\\*\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
    - "spec.rules[2].host: Invalid value: \"a.test:80\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
    - "spec.rules[3].host: Invalid value: \"*\": a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS subdomain, which must consist of lower case alphanumeric characters, '-' or '.' and end with an alphanumeric character (e.g. '*.example.com', regex used for validation is '\\*\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
    - "spec.rules[4].http.paths: Required value"
    - "spec.tls[0].hosts[0]: Invalid value: \"A.test\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')"
- name: an Ingress with bad paths and backends
  object:
    kind: Ingress
    spec:
      rules:
        - http:
            paths:
              - path: /a//b/..
                pathType: Prefix
                backend:
                  service:
                    name: web
                    port:
                      name: http
                      number: 80
              - path: /
                pathType: Exact
                backend:
                  service:
                    name: 1web
                    port:
                      number: 70000
              - path: /
                pathType: Exact
                backend:
                  service:
                    name: web
                    port:
                      name: "80"
              - path: /
                pathType: Exact
                backend:
                  service:
                    name: web
                    port:
                      number: 80
                  resource:
                    kind: A
                    name: a
  errors:
    - 'spec.rules[0].http.paths[0].path: Invalid value: "/a//b/..": must not contain ''//'''
    - 'spec.rules[0].http.paths[0].path: Invalid value: "/a//b/..": cannot end with ''/..'''
    - 'spec.rules[0].http.paths[0].backend: Invalid value: "": cannot set both port name & port number'
    - 'spec.rules[0].http.paths[1].backend.service.name: Invalid value: "1web": a DNS-1035 label must consist of lower case alphanumeric characters or ''-'', start with an alphabetic character, and end with an alphanumeric character (e.g. ''my-name'',  or ''abc-123'', regex used for validation is ''[a-z]([-a-z0-9]*[a-z0-9])?'')'
    - "spec.rules[0].http.paths[1].backend.service.port.number: Invalid value: 70000: must be between 1 and 65535, inclusive"
    - 'spec.rules[0].http.paths[2].backend.service.port.name: Invalid value: "80": must contain at least one letter (a-z)'
    - 'spec.rules[0].http.paths[3].backend: Invalid value: "": cannot set both resource and service backends'
