options:
  name: {type: string, default: "no"}
  port: {type: int, default: 80}
  ratio: {type: float, default: 1}
  debug: {type: boolean, default: false}
  token: {type: string}
