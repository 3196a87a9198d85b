nodes: 3
images:
  - match: example.com/website-operator
    command: [node, operator.mjs]
    directory: .
