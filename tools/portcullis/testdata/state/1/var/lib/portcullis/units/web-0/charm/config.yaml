options:
  port: {type: int, default: 80}
  motd: {type: string}
