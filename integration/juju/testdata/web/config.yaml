options:
  site: {type: boolean, default: true, description: Whether port 8080 is open.}
