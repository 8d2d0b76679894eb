rules:
  - {action: allow, protocol: tcp, port: 7070}
