options:
  motd: {type: string}
  port: {type: int, default: 80}
